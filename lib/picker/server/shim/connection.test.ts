import { expect, test } from "bun:test";
import { Command } from "@commander-js/extra-typings";
import { withConnectionFlags } from "../../../../cmd/usage/connection.ts";
import { connectionArgs, connectionFrom } from "./connection.ts";

function read(...args) {
  const command = withConnectionFlags(new Command().exitOverride().configureOutput({ writeErr() {} }));
  const warnings = [];
  const connection = connectionFrom(command.parse(args, { from: "user" }).opts(), (w) => warnings.push(w));
  return { connection, warnings, args: connectionArgs(connection) };
}

const DISABLE = "--endpoint-picker-disable-tls";
const SKIP = "--endpoint-picker-tls-skip-verify";
const VERIFY = "--endpoint-picker-enable-secure-verify";

test.each([
  [[], []],
  [[SKIP, `${DISABLE}=false`, `${VERIFY}=false`], []],
  [[DISABLE], [`${DISABLE}=true`]],
  [[`${SKIP}=false`], [`${SKIP}=false`]],
  [[VERIFY], [`${SKIP}=false`]],
  [[VERIFY, `${SKIP}=False`], [`${SKIP}=false`]],
])("%j is passed on as %j, which means the same", (given, passed) => {
  expect(read(...given)).toMatchObject({ args: passed, warnings: [] });
  expect(read(...passed).connection).toEqual(read(...given).connection);
});

test("the two verify flags are refused when they disagree", () => {
  expect(() => read(SKIP, VERIFY)).toThrow(`${SKIP}=true contradicts ${VERIFY}=true`);
  expect(() => read(`${SKIP}=false`, `${VERIFY}=false`)).toThrow("pass only one");
});

test("without TLS, a verify setting is passed on with a warning", () => {
  expect(read(DISABLE, VERIFY)).toMatchObject({
    args: [`${DISABLE}=true`, `${SKIP}=false`],
    warnings: [expect.stringContaining(`${VERIFY} has no effect`)],
  });
});

test("a value that is no boolean is refused", () => {
  expect(() => read(`${SKIP}=no`)).toThrow("Use =true or =false");
});
