// An expression as JavaScript. It runs where `scope` holds the value of each of the template's names, and
// `temporary` is a spare variable.
import type { JsonObject } from "../../../core/json.ts";
import { loads } from "../python-json.ts";
import { type Code, joined, js } from "./code.ts";
import { filterNamed } from "./filters.ts";
import { isDictMethod, itemOf, methodOrItemOf } from "./members.ts";
import { OPERATORS, testNamed } from "./operators.ts";
import type { Argument, Expression, FilterUse } from "./syntax.ts";
import { asDict, asList, asNumber, fail, isDict, isTruthy, sliceOf } from "./values.ts";

/** Where in a scope a name is kept. */
export type SlotOf = (name: string) => number;

const NO_KEYWORDS: JsonObject = {};

export function compileExpression(node: Expression, slotOf: SlotOf): Code {
  const compile = (child: Expression | undefined): Code =>
    child ? compileExpression(child, slotOf) : js`undefined`;

  switch (node.type) {
    case "StringLiteral":
    case "IntegerLiteral":
      return js`${node.value}`;
    case "FloatLiteral":
      return js`${loads(Number(node.value).toExponential())}`;
    case "Identifier":
      return js`scope[${slotOf(node.value)}]`;
    case "ArrayLiteral":
    case "TupleLiteral":
      return js`[${joined(node.value.map(compile), ",")}]`;
    case "ObjectLiteral": {
      const entries = [...node.value].map(([key, value]) => js`[${compile(key)}, ${compile(value)}]`);
      return js`Object.fromEntries([${joined(entries, ",")}])`;
    }
    case "MemberExpression": {
      const { property, computed } = node;
      const object = compile(node.object);
      if (property.type === "SliceExpression") {
        const bounds = [property.start, property.stop, property.step].map(compile);
        return js`${sliceOf}(${object}, ${joined(bounds, ",")})`;
      }
      if (!computed && property.type === "Identifier") {
        const name = property.value;
        return isDictMethod(name) ? js`${methodOrItemOf}(${object}, ${name})` : compileField(object, name);
      }
      if (property.type === "StringLiteral") return compileField(object, property.value);
      return js`${itemOf}(${object}, ${compile(property)})`;
    }
    case "CallExpression": {
      const { positional, keywords } = compileArguments(node.args, slotOf);
      return js`${call}(${compile(node.callee)}, ${positional}, ${keywords})`;
    }
    case "FilterExpression":
      return compileFilter(node.filter, compile(node.operand), slotOf);
    case "TestExpression":
      return js`(${testNamed(node.test.value)}(${compile(node.operand)}) !== ${node.negate})`;
    case "UnaryExpression":
      if (node.operator.value === "not") return js`!${isTruthy}(${compile(node.argument)})`;
      return js`(${node.operator.value === "-" ? -1 : 1} * ${asNumber}(${compile(node.argument)}))`;
    case "BinaryExpression":
      return compileBinary(node.operator.value, compile(node.left), compile(node.right));
    case "SelectExpression":
      return choice(compile(node.test), compile(node.lhs), compile(undefined));
    case "Ternary":
      return choice(compile(node.condition), compile(node.trueExpr), compile(node.falseExpr));
  }
}

/** What `itemOf` gives, with the usual case written out so that the JIT learns the shapes met at this one place. */
function compileField(object: Code, key: unknown): Code {
  const isOwn = js`${isDict}(temporary = ${object}) && Object.hasOwn(temporary, ${key})`;
  return js`(${isOwn} ? temporary[${key}] : ${itemOf}(temporary, ${key}))`;
}

function choice(condition: Code, then: Code, otherwise: Code): Code {
  return js`(${isTruthy}(${condition}) ? ${then} : ${otherwise})`;
}

function compileBinary(operator: string, left: Code, right: Code): Code {
  if (operator === "and") return choice(js`temporary = ${left}`, right, js`temporary`);
  if (operator === "or") return choice(js`temporary = ${left}`, js`temporary`, right);
  return js`${OPERATORS[operator] ?? fail(`there is no operator ${operator}`)}(${left}, ${right})`;
}

export function call(callee: unknown, args: unknown[], keywords: JsonObject): unknown {
  return typeof callee === "function" ? callee(args, keywords) : fail("the value cannot be called");
}

export function compileFilter(use: FilterUse, operand: Code, slotOf: SlotOf): Code {
  const filter = filterNamed(use.type === "Identifier" ? use.value : use.callee.value);
  const { positional, keywords } = compileArguments(use.type === "Identifier" ? [] : use.args, slotOf);
  return js`${filter}(${operand}, ${positional}, ${keywords})`;
}

export function compileArguments(args: Argument[], slotOf: SlotOf): { positional: Code; keywords: Code } {
  const positional: Code[] = [];
  const keywords: Code[] = [];
  for (const arg of args) {
    if (arg.type === "KeywordArgumentExpression")
      keywords.push(js`[${arg.key.value}]: ${compileExpression(arg.value, slotOf)}`);
    else if (arg.type === "KeywordSpreadExpression")
      keywords.push(js`...${asDict}(${compileExpression(arg.argument, slotOf)})`);
    else if (arg.type === "SpreadExpression")
      positional.push(js`...${asList}(${compileExpression(arg.argument, slotOf)})`);
    else positional.push(compileExpression(arg, slotOf));
  }
  return {
    positional: js`[${joined(positional, ",")}]`,
    keywords: keywords.length > 0 ? js`{ ${joined(keywords, ",")} }` : js`${NO_KEYWORDS}`,
  };
}
