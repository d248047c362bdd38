// Statements as JavaScript. They write their text to `output`. A loop's pass, a macro's call and a captured
// block each work on a copy of `scope`, so what they set stays inside them.
import { type Code, joined, js } from "./code.ts";
import { call, compileArguments, compileExpression, compileFilter, type SlotOf } from "./expressions.ts";
import { Output } from "./output.ts";
import { str } from "./print.ts";
import type { Expression, For, Parameter, Statement } from "./syntax.ts";
import { asList, asText, fail, isTruthy } from "./values.ts";

interface Context {
  slotOf: SlotOf;
  /** Called for each pass of a loop and each call of a macro. It throws once there have been too many. */
  step(): void;
}

/** What `namespace()` makes: the one kind of value that a template may change. */
export class JinjaNamespace {}

export function compileBlock(nodes: Statement[], context: Context): Code {
  return joined(
    nodes.map((node) => compileStatement(node, context)),
    "\n",
  );
}

function compileStatement(node: Statement, context: Context): Code {
  const { slotOf } = context;
  const compile = (expression: Expression): Code => compileExpression(expression, slotOf);
  switch (node.type) {
    case "Comment":
      return js``;
    case "Break":
      return js`break;`;
    case "Continue":
      return js`continue;`;
    case "For":
      return compileLoop(node, context);
    case "If":
      return js`if (${isTruthy}(${compile(node.test)})) { ${compileBlock(node.body, context)} }
        else { ${compileBlock(node.alternate, context)} }`;
    case "Set":
      if (node.value) return assigning(node.assignee, compile(node.value), slotOf);
      return capturing(node.body, (text) => assigning(node.assignee, text, slotOf), context);
    case "Macro":
      return assigning(node.name, compileMacro(node.args, node.body, context), slotOf);
    case "CallStatement": {
      const { positional, keywords } = compileArguments(node.call.args, slotOf);
      const caller = compileMacro(node.callerArgs ?? [], node.body, context);
      return printing(
        js`${call}(${compile(node.call.callee)}, ${positional}, { ...${keywords}, caller: ${caller} })`,
      );
    }
    case "FilterStatement":
      return capturing(node.body, (text) => printing(compileFilter(node.filter, text, slotOf)), context);
    default:
      return printingSum(addendsOf(node).map(compile));
  }
}

function printing(value: Code): Code {
  return js`output.write(${str}(${value}));`;
}

/** The operands of `'text' + a + b`, or else the expression alone. */
function addendsOf(node: Expression): Expression[] {
  const addends: Expression[] = [];
  let left = node;
  for (; left.type === "BinaryExpression" && left.operator.value === "+"; left = left.left)
    addends.unshift(left.right);
  return left.type === "StringLiteral" ? [left, ...addends] : [node];
}

/** Templates wrap each message in such a sum. Writing its operands one by one spares a copy of the message. */
function printingSum([first, ...rest]: Code[]): Code {
  return joined(
    [printing(first as Code), ...rest.map((text) => js`output.write(${asText}(${text}));`)],
    "\n",
  );
}

function inOwnScope(statements: Code): Code {
  return js`{ const outer = scope; { const scope = outer.slice(); ${statements} } }`;
}

/** Hands the text that a block writes to `use`. */
function capturing(nodes: Statement[], use: (text: Code) => Code, context: Context): Code {
  const block = inOwnScope(
    js`const output = new ${Output}(); ${compileBlock(nodes, context)} captured = output.text;`,
  );
  return js`{ let captured; ${block} ${use(js`captured`)} }`;
}

function assigning(target: Expression, value: Code, slotOf: SlotOf): Code {
  if (target.type === "Identifier") return js`scope[${slotOf(target.value)}] = ${value};`;
  if (target.type === "TupleLiteral") {
    const each = target.value.map((item, at) => assigning(item, js`parts[${at}]`, slotOf));
    return js`{ const whole = ${value}; { const parts = ${unpack}(whole, ${each.length}); ${joined(each, "\n")} } }`;
  }
  if (target.type !== "MemberExpression" || target.property.type !== "Identifier")
    fail("cannot assign to that");
  return js`${asNamespace}(${compileExpression(target.object, slotOf)})[${target.property.value}] = ${value};`;
}

function unpack(value: unknown, count: number): unknown[] {
  const items = asList(value);
  return items.length === count ? items : fail("the wrong number of values to unpack");
}

function asNamespace(value: unknown): JinjaNamespace {
  return value instanceof JinjaNamespace ? value : fail("only a namespace can be changed");
}

function compileLoop(node: For, context: Context): Code {
  const { slotOf, step } = context;
  const { iterable } = node;
  const withItem = (statements: Code): Code =>
    inOwnScope(js`${step}(); ${assigning(node.loopvar, js`item`, slotOf)} ${statements}`);
  const items =
    iterable.type === "SelectExpression"
      ? js`${asList}(${compileExpression(iterable.lhs, slotOf)}).filter((item) =>
          ${withItem(js`return ${isTruthy}(${compileExpression(iterable.test, slotOf)});`)})`
      : js`${asList}(${compileExpression(iterable, slotOf)})`;
  const pass = js`scope[${slotOf("loop")}] = ${loopState}(items, at); ${compileBlock(node.body, context)}`;
  // Jinja runs `else` unless some pass reached its end, so also when each one met `break` or `continue`.
  return js`{
    const items = ${items};
    let hasFinishedPass = false;
    for (let at = 0; at < items.length; at++) { const item = items[at]; ${withItem(pass)} hasFinishedPass = true; }
    if (!hasFinishedPass) ${inOwnScope(compileBlock(node.defaultBlock, context))}
  }`;
}

function loopState(items: unknown[], at: number): object {
  const { length } = items;
  return {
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
}

/** A macro sees the scope that it was defined in, as that stands when it is called. */
function compileMacro(parameters: Parameter[], nodes: Statement[], context: Context): Code {
  const { slotOf, step } = context;
  const inputs = parameters.map((parameter, at) => {
    const name = parameter.type === "Identifier" ? parameter.value : parameter.key.value;
    const otherwise =
      parameter.type === "Identifier" ? undefined : compileExpression(parameter.value, slotOf);
    return js`scope[${slotOf(name)}] =
      ${at} < args.length ? args[${at}] : Object.hasOwn(keywords, ${name}) ? keywords[${name}] : ${otherwise};`;
  });
  return js`((args, keywords) => ${inOwnScope(js`
    const output = new ${Output}();
    let temporary;
    ${step}();
    if (keywords.caller) scope[${slotOf("caller")}] = keywords.caller;
    ${joined(inputs, "\n")}
    ${compileBlock(nodes, context)}
    return output.text;`)})`;
}
