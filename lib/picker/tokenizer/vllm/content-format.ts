// vLLM hands a template each message's content as a list of parts if the template loops over it, and
// otherwise as one string. It tells by reading the template, so a loop that it overlooks must be overlooked here.
import { dottedName, findAll, iterableOf, readsContent, subjectOf } from "../jinja/search.ts";
import type { Expression, For, Statement } from "../jinja/syntax.ts";

export function loopsOverContent(template: Statement[]): boolean {
  const lists = aliasesOf("messages", template);
  const loops = findAll(template, "For");
  const messages = new Set(
    loops
      .filter((loop) => lists.has(nameOf(iterableOf(loop))))
      .map(({ loopvar }) => dottedName(loopvar) ?? ""),
  );
  if (loops.some((loop) => readsContent(iterableOf(loop), messages))) return true;

  const macros = findAll(template, "Macro");
  const inMacros = new Set(findAll(macros, "For"));
  const goesOver = (loop: For, name: string): boolean => dottedName(iterableOf(loop)) === name;
  if (loops.some((loop) => !inMacros.has(loop) && goesOver(loop, "content"))) return true;

  const calls = findAll(template, "CallExpression");
  return macros.some(({ name, args: parameters, body }) => {
    const names = parameters.map((each) => (each.type === "Identifier" ? each.value : each.key.value));
    const given = calls
      .filter(({ callee }) => dottedName(callee) === name.value)
      .flatMap(({ args }) =>
        args.flatMap((arg, at) => {
          if (arg.type === "SpreadExpression" || arg.type === "KeywordSpreadExpression") return [];
          const [parameter, value] =
            arg.type === "KeywordArgumentExpression" ? [arg.key.value, arg.value] : [names[at], arg];
          return parameter && readsContent(value, messages) ? [parameter] : [];
        }),
      );
    return findAll(body, "For").some((loop) => given.some((parameter) => goesOver(loop, parameter)));
  });
}

function nameOf(node: Expression): string {
  return dottedName(subjectOf(node)) ?? "";
}

/** The names that are set to this list or to a part of it, in a namespace too. */
function aliasesOf(list: string, template: Statement[]): Set<string> {
  const assignments = findAll(template, "Set").flatMap(({ assignee, value }) => {
    const target = dottedName(assignee);
    if (!target || !value) return [];
    if (value.type !== "CallExpression" || dottedName(value.callee) !== "namespace")
      return [{ target, value }];
    return value.args.flatMap((arg) =>
      arg.type === "KeywordArgumentExpression"
        ? [{ target: `${target}.${arg.key.value}`, value: arg.value }]
        : [],
    );
  });
  const aliases = new Set([list]);
  for (const alias of aliases)
    for (const { target, value } of assignments) if (nameOf(value) === alias) aliases.add(target);
  return aliases;
}
