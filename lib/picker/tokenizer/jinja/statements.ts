import {
  call,
  compileArguments,
  compileExpression,
  compileFilter,
  type SlotOf,
  type VariableScope,
} from "./expressions.ts";
import { concatenate } from "./operators.ts";
import { str } from "./print.ts";
import type { Expression, For, Parameter, Statement } from "./syntax.ts";
import { asList, type Callable, fail, isTruthy } from "./values.ts";

export interface Output {
  text: string;
}

/** Writes to the output, and says if it stopped at a loop control. */
type CompiledStatement = (scope: VariableScope, output: Output) => "Break" | "Continue" | undefined;

interface Context {
  slotOf: SlotOf;
  /** Called for each pass of a loop and each call of a macro. It throws once there have been too many. */
  step(): void;
}

/** What `namespace()` makes: the one kind of value that a template may change. */
export class JinjaNamespace {}

function compileBlock(nodes: Statement[], context: Context): CompiledStatement {
  const statements = nodes
    .filter(({ type }) => type !== "Comment")
    .map((node) => compileStatement(node, context));
  return (scope, output) => {
    for (const statement of statements) {
      const control = statement(scope, output);
      if (control) return control;
    }
    return undefined;
  };
}

function compileStatement(node: Statement, context: Context): CompiledStatement {
  const { slotOf } = context;
  switch (node.type) {
    case "Comment":
      return () => undefined;
    case "Break":
      return () => "Break";
    case "Continue":
      return () => "Continue";
    case "For":
      return compileLoop(node, context);
    case "If": {
      const test = compileExpression(node.test, slotOf);
      const [then, otherwise] = [compileBlock(node.body, context), compileBlock(node.alternate, context)];
      return (scope, output) => (isTruthy(test(scope)) ? then : otherwise)(scope, output);
    }
    case "Set": {
      const assign = compileTarget(node.assignee, slotOf);
      const value = node.value ? compileExpression(node.value, slotOf) : compileCapture(node.body, context);
      return (scope) => void assign(scope, value(scope));
    }
    case "Macro": {
      const assign = compileTarget(node.name, slotOf);
      const macro = compileMacro(node.args, node.body, context);
      return (scope) => void assign(scope, macro(scope));
    }
    case "CallStatement": {
      const callee = compileExpression(node.call.callee, slotOf);
      const { positional, keywords } = compileArguments(node.call.args, slotOf);
      const caller = compileMacro(node.callerArgs ?? [], node.body, context);
      return printing((scope) =>
        call(callee(scope), positional(scope), { ...keywords(scope), caller: caller(scope) }),
      );
    }
    case "FilterStatement": {
      const filter = compileFilter(node.filter, slotOf);
      const capture = compileCapture(node.body, context);
      return printing((scope) => filter(capture(scope), scope));
    }
    default:
      return printing(compileExpression(node, slotOf));
  }
}

function printing(value: (scope: VariableScope) => unknown): CompiledStatement {
  return (scope, output) => {
    output.text = concatenate(output.text, str(value(scope)));
    return undefined;
  };
}

/** The text that a block writes. What it sets stays inside it. */
export function compileCapture(nodes: Statement[], context: Context): (scope: VariableScope) => string {
  const body = compileBlock(nodes, context);
  return (scope) => {
    const output = { text: "" };
    body(scope.slice(), output);
    return output.text;
  };
}

function compileTarget(target: Expression, slotOf: SlotOf): (scope: VariableScope, value: unknown) => void {
  if (target.type === "Identifier") {
    const slot = slotOf(target.value);
    return (scope, value) => {
      scope[slot] = value;
    };
  }
  if (target.type === "TupleLiteral") {
    const targets = target.value.map((item) => compileTarget(item, slotOf));
    return (scope, value) => {
      const items = asList(value);
      if (items.length !== targets.length) fail("the wrong number of values to unpack");
      for (const [at, assign] of targets.entries()) assign(scope, items[at]);
    };
  }
  if (target.type !== "MemberExpression" || target.property.type !== "Identifier")
    fail("cannot assign to that");
  const object = compileExpression(target.object, slotOf);
  const name = target.property.value;
  return (scope, value) => {
    const namespace = object(scope);
    if (!(namespace instanceof JinjaNamespace)) fail("only a namespace can be changed");
    Reflect.set(namespace, name, value);
  };
}

function compileLoop(node: For, context: Context): CompiledStatement {
  const { slotOf, step } = context;
  const { iterable } = node;
  const isFiltered = iterable.type === "SelectExpression";
  const source = compileExpression(isFiltered ? iterable.lhs : iterable, slotOf);
  const condition = isFiltered && compileExpression(iterable.test, slotOf);
  const assign = compileTarget(node.loopvar, slotOf);
  const loopSlot = slotOf("loop");
  const [body, otherwise] = [compileBlock(node.body, context), compileBlock(node.defaultBlock, context)];

  return (scope, output) => {
    const scopeWith = (item: unknown): VariableScope => {
      step();
      const inner = scope.slice();
      assign(inner, item);
      return inner;
    };
    const all = asList(source(scope));
    const items = condition ? all.filter((item) => isTruthy(condition(scopeWith(item)))) : all;
    const { length } = items;
    for (let at = 0; at < length; at++) {
      const inner = scopeWith(items[at]);
      inner[loopSlot] = {
        index: at + 1,
        index0: at,
        revindex: length - at,
        revindex0: length - at - 1,
        first: at === 0,
        last: at === length - 1,
        length,
        previtem: at > 0 ? items[at - 1] : undefined,
        nextitem: items[at + 1],
      };
      if (body(inner, output) === "Break") break;
    }
    return length === 0 ? otherwise(scope.slice(), output) : undefined;
  };
}

/** A macro sees the scope that it was defined in, as that stands when it is called. */
function compileMacro(
  parameters: Parameter[],
  nodes: Statement[],
  context: Context,
): (scope: VariableScope) => Callable {
  const { slotOf, step } = context;
  const inputs = parameters.map((parameter) => {
    const name = parameter.type === "Identifier" ? parameter.value : parameter.key.value;
    const otherwise =
      parameter.type === "Identifier" ? undefined : compileExpression(parameter.value, slotOf);
    return { name, slot: slotOf(name), otherwise };
  });
  const callerSlot = slotOf("caller");
  const body = compileCapture(nodes, context);

  return (home) => (args, keywords) => {
    step();
    const scope = home.slice();
    if (keywords.caller) scope[callerSlot] = keywords.caller;
    for (const [at, { name, slot, otherwise }] of inputs.entries()) {
      if (at < args.length) scope[slot] = args[at];
      else scope[slot] = Object.hasOwn(keywords, name) ? keywords[name] : otherwise?.(scope);
    }
    return body(scope);
  };
}
