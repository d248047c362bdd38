import type { JsonObject } from "../../../core/json.ts";
import { filterNamed } from "./filters.ts";
import { attributeReader, itemOf } from "./members.ts";
import { OPERATORS, testNamed } from "./operators.ts";
import type { Argument, Expression, FilterUse } from "./syntax.ts";
import { asDict, asList, asNumber, fail, isTruthy, sliceOf } from "./values.ts";

/** The value of each of a template's names. A loop's pass or a macro's call works on a copy. */
export type VariableScope = unknown[];
/** Where in a scope a name is kept. */
export type SlotOf = (name: string) => number;
type Evaluate = (scope: VariableScope) => unknown;

const NO_KEYWORDS: JsonObject = {};

export function compileExpression(node: Expression, slotOf: SlotOf): Evaluate {
  const compile = (child: Expression | undefined): Evaluate =>
    child ? compileExpression(child, slotOf) : () => undefined;

  switch (node.type) {
    case "StringLiteral":
    case "IntegerLiteral":
    case "FloatLiteral":
      return () => node.value;
    case "Identifier": {
      const slot = slotOf(node.value);
      return (scope) => scope[slot];
    }
    case "ArrayLiteral":
    case "TupleLiteral": {
      const items = node.value.map(compile);
      return (scope) => items.map((item) => item(scope));
    }
    case "ObjectLiteral": {
      const entries = [...node.value].map(([key, value]) => [compile(key), compile(value)] as const);
      return (scope) => Object.fromEntries(entries.map(([key, value]) => [key(scope), value(scope)]));
    }
    case "MemberExpression": {
      const object = compile(node.object);
      const { property } = node;
      if (property.type === "SliceExpression") {
        const [start, stop, step] = [compile(property.start), compile(property.stop), compile(property.step)];
        return (scope) => sliceOf(object(scope), start(scope), stop(scope), step(scope));
      }
      if (!node.computed && property.type === "Identifier") {
        const read = attributeReader(property.value);
        return (scope) => read(object(scope));
      }
      const key = compile(property);
      return (scope) => itemOf(object(scope), key(scope));
    }
    case "CallExpression": {
      const callee = compile(node.callee);
      const { positional, keywords } = compileArguments(node.args, slotOf);
      return (scope) => call(callee(scope), positional(scope), keywords(scope));
    }
    case "FilterExpression": {
      const operand = compile(node.operand);
      const filter = compileFilter(node.filter, slotOf);
      return (scope) => filter(operand(scope), scope);
    }
    case "TestExpression": {
      const operand = compile(node.operand);
      const test = testNamed(node.test.value);
      return (scope) => test(operand(scope)) !== node.negate;
    }
    case "UnaryExpression": {
      const argument = compile(node.argument);
      if (node.operator.value === "not") return (scope) => !isTruthy(argument(scope));
      const sign = node.operator.value === "-" ? -1 : 1;
      return (scope) => sign * asNumber(argument(scope));
    }
    case "BinaryExpression":
      return compileBinary(node.operator.value, compile(node.left), compile(node.right));
    case "SelectExpression":
      return choice(compile(node.test), compile(node.lhs), compile(undefined));
    case "Ternary":
      return choice(compile(node.condition), compile(node.trueExpr), compile(node.falseExpr));
  }
}

function choice(condition: Evaluate, then: Evaluate, otherwise: Evaluate): Evaluate {
  return (scope) => (isTruthy(condition(scope)) ? then(scope) : otherwise(scope));
}

function compileBinary(operator: string, left: Evaluate, right: Evaluate): Evaluate {
  if (operator === "and" || operator === "or") {
    const decisive = operator === "or";
    return (scope) => {
      const first = left(scope);
      return isTruthy(first) === decisive ? first : right(scope);
    };
  }
  const apply = OPERATORS[operator] ?? fail(`there is no operator ${operator}`);
  return (scope) => apply(left(scope), right(scope));
}

export function call(callee: unknown, args: unknown[], keywords: JsonObject): unknown {
  return typeof callee === "function" ? callee(args, keywords) : fail("the value cannot be called");
}

export function compileFilter(
  use: FilterUse,
  slotOf: SlotOf,
): (value: unknown, scope: VariableScope) => unknown {
  const filter = filterNamed(use.type === "Identifier" ? use.value : use.callee.value);
  const { positional, keywords } = compileArguments(use.type === "Identifier" ? [] : use.args, slotOf);
  return (value, scope) => filter(value, positional(scope), keywords(scope));
}

export function compileArguments(
  args: Argument[],
  slotOf: SlotOf,
): { positional(scope: VariableScope): unknown[]; keywords(scope: VariableScope): JsonObject } {
  const plain: Evaluate[] = [];
  const named: ((scope: VariableScope) => JsonObject)[] = [];
  let spread: Evaluate | undefined;
  for (const arg of args) {
    if (arg.type === "KeywordArgumentExpression") {
      const value = compileExpression(arg.value, slotOf);
      named.push((scope) => ({ [arg.key.value]: value(scope) }));
    } else if (arg.type === "KeywordSpreadExpression") {
      const values = compileExpression(arg.argument, slotOf);
      named.push((scope) => asDict(values(scope)));
    } else if (arg.type === "SpreadExpression") spread = compileExpression(arg.argument, slotOf);
    else plain.push(compileExpression(arg, slotOf));
  }
  return {
    positional(scope) {
      const values = plain.map((value) => value(scope));
      return spread ? values.concat(asList(spread(scope))) : values;
    },
    keywords: (scope) =>
      named.length > 0 ? Object.assign({}, ...named.map((part) => part(scope))) : NO_KEYWORDS,
  };
}
