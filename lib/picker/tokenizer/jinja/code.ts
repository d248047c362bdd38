// JavaScript source that no text of a template can reach. It is made of this project's own fragments, and
// every other value is passed in as an argument.

/** A template literal's parts: its source text, and the values that stand between those fragments. */
export class Code {
  constructor(
    readonly fragments: readonly string[],
    readonly between: readonly unknown[],
  ) {}
}

/** A value in the literal that is `Code` is written out. Any other is referred to by a name. */
export function js(fragments: TemplateStringsArray, ...between: unknown[]): Code {
  return new Code(fragments, between);
}

export function joined(pieces: readonly Code[], separator: "," | "\n"): Code {
  return new Code([...pieces.map((_, at) => (at === 0 ? "" : separator)), ""], pieces);
}

export function evaluate(expression: Code): unknown {
  const names = new Map<unknown, string>();
  const write = (value: unknown): string =>
    value instanceof Code
      ? String.raw({ raw: value.fragments }, ...value.between.map(write))
      : names.getOrInsert(value, `$${names.size}`);
  const source = write(expression);
  // Constants, unlike parameters, are folded into the optimized code.
  const body = `"use strict"; const [${[...names.values()]}] = values; return ${source};`;
  return new Function("values", body)([...names.keys()]);
}
