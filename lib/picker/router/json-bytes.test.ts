import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../test/harness/property.ts";
import { withFields } from "./json-bytes.ts";

const edit = (json, fields) => withFields(Buffer.from(json), fields).toString();

test.each([
  [
    '{"seed":18446744073709551615, "model":"a","t":1.0}',
    '{"seed":18446744073709551615, "model":"b","t":1.0}',
  ],
  ['{"x":{"model":"a"},"y":"\\\\","model":"a"}', '{"x":{"model":"a"},"y":"\\\\","model":"b"}'],
  ['{"mod\\u0065l":"a","model":["a"]}\n', '{"mod\\u0065l":"b","model":"b"}\n'],
  ['{"prompt":"\\",\\"model\\":"}', '{"prompt":"\\",\\"model\\":","model":"b"}'],
  ["{ }", '{ "model":"b"}'],
])("changes only the field in %s", (before, after) => expect(edit(before, { model: '"b"' })).toBe(after));

test("agrees with parsing, changing and writing again", () => {
  const key = fc.oneof(fc.constantFrom("model", "nvext"), fc.string({ unit: "grapheme" }));
  forAll([fc.dictionary(key, fc.jsonValue({ stringUnit: "grapheme" })), fc.nat(2)], (object, indent) => {
    const json = JSON.stringify(object, null, indent);
    const edited = edit(json, { model: '"m"', nvext: '{"id":1}' });
    expect(JSON.parse(edited)).toEqual({ ...JSON.parse(json), model: "m", nvext: { id: 1 } });
  });
});
