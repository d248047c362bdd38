// The syntax tree of @huggingface/jinja, which exports its parser but not these types.
import { parse, tokenize } from "@huggingface/jinja";

type Identifier = { type: "Identifier"; value: string };
type Tuple = { type: "TupleLiteral"; value: Expression[] };
type Member = {
  type: "MemberExpression";
  object: Expression;
  property: Expression | Slice;
  computed: boolean;
};
type Slice = { type: "SliceExpression"; start?: Expression; stop?: Expression; step?: Expression };
type Keyword = { type: "KeywordArgumentExpression"; key: Identifier; value: Expression };

export type Argument =
  | Expression
  | Keyword
  | { type: "SpreadExpression"; argument: Expression }
  | { type: "KeywordSpreadExpression"; argument: Expression };
export type CallExpression = { type: "CallExpression"; callee: Expression; args: Argument[] };
export type FilterUse = Identifier | (CallExpression & { callee: Identifier });
export type Parameter = Identifier | Keyword;

export type Expression =
  | Identifier
  | Tuple
  | Member
  | CallExpression
  | { type: "StringLiteral" | "IntegerLiteral" | "FloatLiteral"; value: string | number }
  | { type: "ArrayLiteral"; value: Expression[] }
  | { type: "ObjectLiteral"; value: Map<Expression, Expression> }
  | { type: "UnaryExpression"; operator: { value: string }; argument: Expression }
  | { type: "BinaryExpression"; operator: { value: string }; left: Expression; right: Expression }
  | { type: "FilterExpression"; operand: Expression; filter: FilterUse }
  | { type: "TestExpression"; operand: Expression; negate: boolean; test: Identifier }
  | { type: "SelectExpression"; lhs: Expression; test: Expression }
  | { type: "Ternary"; condition: Expression; trueExpr: Expression; falseExpr: Expression };

export type For = {
  type: "For";
  loopvar: Expression;
  iterable: Expression;
  body: Statement[];
  defaultBlock: Statement[];
};

export type Statement =
  | Expression
  | For
  | { type: "If"; test: Expression; body: Statement[]; alternate: Statement[] }
  | { type: "Set"; assignee: Expression; value: Expression | null; body: Statement[] }
  | { type: "Macro"; name: Identifier; args: Parameter[]; body: Statement[] }
  | { type: "CallStatement"; call: CallExpression; callerArgs: Parameter[] | null; body: Statement[] }
  | { type: "FilterStatement"; filter: FilterUse; body: Statement[] }
  | { type: "Break" }
  | { type: "Continue" }
  | { type: "Comment" };

export function parseTemplate(source: string): Statement[] {
  const tokens = tokenize(source.replace(/\r\n?/g, "\n"), { trim_blocks: true, lstrip_blocks: true });
  // The parser knows no test that takes an argument, and `is sameas true` means `is true`.
  const known = tokens.filter(
    ({ type, value }, at) => !(type === "Identifier" && value === "sameas" && tokens[at + 1]?.type === type),
  );
  return parse(known).body as Statement[];
}
