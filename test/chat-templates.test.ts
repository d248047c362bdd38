import { expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ChatTemplate } from "../lib/picker/tokenizer/chat-templates.ts";
import { locate } from "./harness/components.ts";
import { CONVERSATIONS } from "./harness/conversations.ts";
import { suite } from "./harness/suite.ts";
import { askTransformers, TRANSFORMERS } from "./harness/transformers.ts";

const TEMPLATES = "trl/chat_templates";
const DEFAULTS = {
  bos_token: "<s>",
  eos_token: "</s>",
  add_generation_prompt: true,
  tools: null,
  documents: null,
};

const EXPRESSIONS = [
  `[1, 'a', none, true, {'k': "it's"}, 0.00001, 2.5, 'a\\x00\\u200b\\\\"\\'']`,
  "{'b': [1, {}], 'a': 'é😀'} | tojson(indent=2, sort_keys=true, ensure_ascii=true)",
  "{'a': [1, 2]} | tojson(separators=(',', ':'))",
  "['a😀bc'[1], 'a😀bc'[::-1], 'a😀bc' | length, 'a😀b'.find('b'), [1, 2, 3][-2:], [1, 2, 3][5:0:-2]]",
  "[' a  b c '.split(), ' a  b c '.split(none, 1), 'a,b,c'.split(',', 1), 'aaa'.replace('a', 'b', 2)]",
  "['\\n a\\n'.lstrip('\\n'), 'xxaxx'.rstrip('x'), '\\x1fa\\ufeff' | trim, 'aXa'.count('a'), '-'.join(['a', 'b'])]",
  "['{} {{}} {}'.format(1, 'b'), '%s is %d%%' % ('a', 2), '%s' | format('a'), 'ab' * 2, [0] * 2]",
  "[7 // 2, -7 // 2, -7 % 3, 2 ** 3, 7 / 2, -3 | abs, '12' | int, 'x' | int(5), '1.5' | float]",
  "[1 == true, [1] == [1], {'a': 1} == {'a': 1}, 'a' < 'b', [1, 2] < [1, 3], 'a' in {'a': 1}, 1 not in missing]",
  "[[] or 'x', {} and 1, missing | default('d'), '' | default('d', true), none | default('d')]",
  "[['b', 'A', 'a'] | sort, ['b', 'A', 'a'] | unique | list, [3, 1] | min, [1, 3] | max, [1, 2] | reverse | list]",
  "[{'n': 2}, {'n': 1}, {}] | selectattr('n') | sort(attribute='n') | map(attribute='n') | join('+')",
  "[[1, 2, 3] | select('odd') | list, [1, 2] | reject('in', [2]) | list, ['a'] | map('upper') | list]",
  "['a\\n\\nb' | indent(2), 'a\\nb' | indent(first=true), \"it's a-b\" | title, \"it's\".title(), 'aB' | capitalize]",
  "[true is number, 1 is integer, 1.5 is float, 'a' is sequence, none is iterable, true is sameas true]",
  "[{'items': 1}.items is callable, {'items': 1}['items'], {}.get('a'), dict(a=1), range(5, 0, -2) | list]",
  "[{}.constructor is defined, 'a'.length is defined, {}['__proto__'] is defined, toString is defined]",
  "strftime_now('%a %A %-d %d %b %B %m %y %Y %%')",
  "missing.field",
  "'a' + 1",
];

const STATEMENTS = [
  "{% set x = 1 %}{% for i in [1, 2] %}{{ x }}{% set x = 5 %}{{ x }}{% endfor %}{{ x }}",
  "{% for i in range(9) if i is odd %}{% if i == 3 %}{% continue %}{% elif i == 7 %}{% break %}{% endif %}{{ loop.index }}{{ loop.revindex }}{% endfor %}",
  "{% for i in [] %}a{% else %}none{% endfor %}{% for k, v in {'b': 1, 'a': 2} | dictsort %}{{ k }}{{ v }}{% endfor %}",
  "{% macro m(a, b=a ~ '!') %}{{ a }}{{ b }}{{ i }}{{ late }}{% endmacro %}{% set late = 1 %}{% for i in [1] %}{{ m(2) }}{{ m(*[3], **{'b': 4}) }}{% endfor %}",
  "{% macro box() %}[{{ caller(1) }}]{% endmacro %}{% call(n) box() %}{{ n }}{% endcall %}",
  "{% set text %}a{% endset %}{% filter upper %}{{ text }}b{% endfilter %}",
  "{% set ns = namespace(n=0) %}{% for i in [1, 2] %}{% set ns.n = ns.n + i %}{% endfor %}{{ ns.n }}",
  "{% set m = messages[0] %}{% set m.role = 'x' %}",
  "{% for i in [1, 2] %}{% set text %}a{% break %}{% endset %}{{ text }}b{% endfor %}c",
  "{% for a, (b, c) in [[1, [2, 3]]] %}{% for i in [] %}{% else %}{{ a }}{{ b }}{{ c }}{% endfor %}{% endfor %}",
  "{% for i in [1, 2] %}{{ i }}{% break %}{% else %}a{% endfor %}{% for i in [1] %}{% continue %}{% else %}b{% endfor %}",
  "{% for i in [1, 2] %}{% for j in [1] %}{% endfor %}{% if i == 2 %}{% break %}{% endif %}{% else %}a{% endfor %}",
  "{% for i in [1] %}{% for j in [1] %}{% endfor %}{% break %}{% else %}a{% endfor %}",
  "{{ 1.0 }} {{ 0.00001 }} {{ [2.0, 2.5] | tojson }} {{ 1.0 == 1 }} {{ 0.0 or 'zero' }} {{ 1.0 is float }}",
  // The template becomes JavaScript, in which none of these may mean anything.
  "` */ \\ \u2028 $0 {{ '\"); throw 1; (\"' }}{{ {'`]}': 1}['`]}'] }}",
  "{% set scope, output, values, temporary = 1, 2, 3, 4 %}{{ [scope, output, values, temporary, Bun is defined] }}",
  "{% macro m(args, __proto__=1) %}{{ args }}{{ __proto__ }}{% endmacro %}{{ m(0) }}{{ m(0, __proto__=2) }}",
  "a\r\n  {% if true %}\r\nb\r\n  {% endif %}\r\n",
];

/** Null where the template refuses, which Python's must then do too. */
function render(template, { messages, ...variables }) {
  const compiled = new ChatTemplate(template, {});
  try {
    return compiled.apply(messages, variables).join("");
  } catch {
    return null;
  }
}

suite("chat templates, against transformers", [...TRANSFORMERS, TEMPLATES], () => {
  async function differences(cases) {
    const expected = await askTransformers(
      cases.map(({ template, variables }) => ({ template, ...variables })),
    );
    const results = cases.map(({ name, template, variables }, at) => ({
      name,
      ours: render(template, variables),
      theirs: expected[at],
    }));
    expect(expected.filter((text) => text !== null).length).toBeGreaterThan(0.8 * cases.length);
    return results.filter(({ ours, theirs }) => ours !== theirs);
  }

  test("real models' templates give the same text", async () => {
    const folder = locate(TEMPLATES);
    const files = readdirSync(folder).filter(
      (file) => file.endsWith(".jinja") && !file.includes("_training"),
    );
    const cases = files.flatMap((file) =>
      Object.entries(CONVERSATIONS).map(([name, conversation]) => ({
        name: `${file}: ${name}`,
        template: readFileSync(join(folder, file), "utf8"),
        variables: { ...DEFAULTS, ...conversation },
      })),
    );
    expect(files.length).toBeGreaterThan(100);
    expect(await differences(cases)).toEqual([]);
  });

  test("so does each piece of the language", async () => {
    const variables = { ...DEFAULTS, ...CONVERSATIONS["one turn"] };
    const templates = [...EXPRESSIONS.map((expression) => `{{ ${expression} }}`), ...STATEMENTS];
    expect(await differences(templates.map((template) => ({ name: template, template, variables })))).toEqual(
      [],
    );
  });
});
