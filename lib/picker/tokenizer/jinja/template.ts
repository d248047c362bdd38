// A chat template compiled to a function over plain JSON values, as Jinja compiles one to Python. The parser is
// @huggingface/jinja's. Its interpreter is not used: it wraps every value on every render, and it prints a mapping
// and strips characters differently from Python, which changes the ids of any chat that has tools.
import type { JsonObject } from "../../../core/json.ts";
import { evaluate, js } from "./code.ts";
import { Output } from "./output.ts";
import { strftime } from "./print.ts";
import { compileBlock, JinjaNamespace } from "./statements.ts";
import { parseTemplate } from "./syntax.ts";
import { asNumber, asText, type Callable, fail, range } from "./values.ts";

/** A template runs on the picker's main thread, so one that loops and loops is stopped. */
const MAX_STEPS = 250_000;

/** Gives the text in pieces. */
export type Render = (variables: JsonObject) => string[];
type Compiled = (scope: unknown[], output: Output) => void;

const CONSTANTS: JsonObject = { true: true, false: false, none: null, True: true, False: false, None: null };

const dict: Callable = ([initial], keywords) => ({
  ...(Array.isArray(initial) ? Object.fromEntries(initial) : (initial ?? {})),
  ...keywords,
});

const FUNCTIONS: Record<string, Callable> = {
  dict,
  namespace: (args, keywords) => Object.assign(new JinjaNamespace(), dict(args, keywords)),
  range(args) {
    const [first = 0, second, step = 1] = args.map(asNumber);
    return second === undefined ? range(0, first, 1) : range(first, second, step);
  },
  raise_exception: () => fail("the template refused the conversation"),
  strftime_now: ([format]) => strftime(asText(format), new Date()),
};

export function compileTemplate(source: string): Render {
  const slots = new Map<string, number>();
  let steps = 0;
  const body = compileBlock(parseTemplate(source), {
    slotOf: (name) => slots.getOrInsert(name, slots.size),
    step: () => ++steps > MAX_STEPS && fail("the template runs too long"),
  });
  const run = evaluate(js`(scope, output) => { let temporary; ${body} }`) as Compiled;

  const builtIn = new Map(Object.entries({ ...FUNCTIONS, ...CONSTANTS }));
  const initial = [...slots.keys()].map((name) => builtIn.get(name));
  return (variables) => {
    steps = 0;
    const scope = initial.slice();
    for (const name in variables) {
      const slot = slots.get(name);
      if (slot !== undefined && !Object.hasOwn(CONSTANTS, name)) scope[slot] = variables[name];
    }
    const output = new Output();
    run(scope, output);
    return output.pieces;
  };
}
