// The rules of docs/internals/architecture.md, which no linter here can state.
import { expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "./harness/binary.ts";

/** Each may import only those before it. */
const AREAS = ["core", "cluster", "picker", "controller", "diagnostics", "ui", "simulation", "index.ts"];

const LIB = join(ROOT, "lib");
const sources = [...new Bun.Glob("**/*.{ts,tsx}").scanSync(LIB)]
  .filter((file) => !file.includes(".test."))
  .map((file) => ({ file, text: readFileSync(join(LIB, file), "utf8") }));
const imports = sources.flatMap(({ file, text }) =>
  [...text.matchAll(/(?:from |import\()"(\.[^"]+\.tsx?)"/g)].map(([, path]) => [
    file,
    join(dirname(file), path),
  ]),
);

test("an area imports only from those before it", () => {
  const rank = (file) => AREAS.indexOf(file.split("/")[0]);
  expect(readdirSync(LIB).sort()).toEqual(AREAS.toSorted());
  expect(imports.length).toBeGreaterThan(1000);
  expect(imports.filter(([from, to]) => rank(to) > rank(from))).toEqual([]);
});

test("no folders side by side import each other, however indirectly", () => {
  const edges = new Map();
  for (const pair of imports) {
    const [from, to] = pair.map((file) => dirname(file).split("/"));
    const depth = from.findIndex((name, index) => name !== to[index]);
    if (depth < 0 || depth >= to.length) continue;
    const [source, target] = [from, to].map((names) => names.slice(0, depth + 1).join("/"));
    edges.getOrInsert(source, new Set()).add(target);
  }
  const inCycles = [...edges].filter(([folder, targets]) => {
    const reached = new Set(targets);
    for (const next of reached) for (const further of edges.get(next) ?? []) reached.add(further);
    return reached.has(folder);
  });
  expect(inCycles).toEqual([]);
});

test("an exported name means one thing", () => {
  const names = sources.flatMap(({ text }) =>
    [...text.matchAll(/^export (?:abstract |async )?(?:function\*?|class|const|interface|type) (\w+)/gm)].map(
      ([, name]) => name,
    ),
  );
  expect([...Map.groupBy(names, String)].filter(([, uses]) => uses.length > 1).map(([name]) => name)).toEqual(
    [],
  );
});
