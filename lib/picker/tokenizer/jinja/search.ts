// Finds things in a template's syntax tree, as the engines do to learn what a template expects.
import type { Expression, For, Statement } from "./syntax.ts";

/** Every node of this type, at any depth. */
export function findAll<Type extends Statement["type"]>(
  tree: unknown,
  type: Type,
): (Statement & { type: Type })[] {
  if (typeof tree !== "object" || tree === null) return [];
  const children = tree instanceof Map ? [...tree] : Object.values(tree);
  const below = children.flatMap((child) => findAll(child, type));
  return "type" in tree && tree.type === type ? [tree as Statement & { type: Type }, ...below] : below;
}

/** What a loop goes over, without its `if`. */
export function iterableOf({ iterable }: For): Expression {
  return iterable.type === "SelectExpression" ? iterable.lhs : iterable;
}

/** `a` or `a.b`, and undefined for any other expression. */
export function dottedName(node: Expression): string | undefined {
  if (node.type === "Identifier") return node.value;
  if (node.type !== "MemberExpression" || node.computed || node.property.type !== "Identifier")
    return undefined;
  const owner = dottedName(node.object);
  return owner && `${owner}.${node.property.value}`;
}

/** The expression under its filters, tests and slices. */
export function subjectOf(node: Expression): Expression {
  if (node.type === "FilterExpression" || node.type === "TestExpression") return subjectOf(node.operand);
  return node.type === "MemberExpression" && node.property.type === "SliceExpression"
    ? subjectOf(node.object)
    : node;
}

/** Whether it is `owner.content` or `owner["content"]`, for one of these owners. */
export function readsContent(expression: Expression, owners: ReadonlySet<unknown>): boolean {
  const node = subjectOf(expression);
  if (node.type !== "MemberExpression" || !owners.has(dottedName(node.object))) return false;
  const { property, computed } = node;
  return (
    property.type === (computed ? "StringLiteral" : "Identifier") &&
    "value" in property &&
    property.value === "content"
  );
}
