import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "./harness/binary.ts";

const pages = ["*.md", "{bench,deploy,docs,examples}/**/*.md"].flatMap((pattern) => [
  ...new Bun.Glob(pattern).scanSync(ROOT),
]);

/** A page's link targets, and the anchors that GitHub gives its headings. */
function parse(markdown) {
  const links = [];
  const anchors = new Set();
  Bun.markdown.render(markdown, {
    link(text, { href }) {
      links.push(href);
      return text;
    },
    image(text, { src }) {
      links.push(src);
      return text;
    },
    heading(text) {
      const slug = text
        .toLowerCase()
        .replace(/[^\p{L}\p{N} _-]/gu, "")
        .replaceAll(" ", "-");
      let anchor = slug;
      for (let repeats = 1; anchors.has(anchor); repeats++) anchor = `${slug}-${repeats}`;
      anchors.add(anchor);
      return text;
    },
  });
  return { links, anchors };
}

const parsed = new Map(pages.map((page) => [page, parse(readFileSync(join(ROOT, page), "utf8"))]));

function resolves(page, link) {
  const [path, anchor] = link.split("#").map(decodeURIComponent);
  const target = path ? join(dirname(page), path) : page;
  if (target.startsWith("..") || !existsSync(join(ROOT, target))) return false;
  return !anchor || !target.endsWith(".md") || parsed.get(target)?.anchors.has(anchor);
}

test("a missing file or heading does not resolve", () => {
  const links = ["docs/glossary.md#glossary", "docs/glossary.md#absent", "docs/absent.md", "#absent"];
  expect(links.filter((link) => resolves("README.md", link))).toEqual([links[0]]);
});

test("every relative link and anchor in the Markdown files resolves", () => {
  const relative = [...parsed].flatMap(([page, { links }]) =>
    links.filter((link) => !URL.canParse(link)).map((link) => [page, link]),
  );
  expect(relative.length).toBeGreaterThan(100);
  expect(relative.filter(([page, link]) => !resolves(page, link)).map((pair) => pair.join(": "))).toEqual([]);
});
