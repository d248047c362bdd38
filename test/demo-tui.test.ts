import { expect, test } from "bun:test";
import { epp } from "./harness/binary.ts";
import { suite } from "./harness/suite.ts";
import { openPlugin } from "./harness/terminal.ts";

test("demo --tui refuses to run without a terminal", async () => {
  expect(await epp(["demo", "--tui"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("needs a terminal"),
  });
});

suite("demo --tui", ["tmux"], () => {
  test.each([
    ["q", 0, (terminal) => terminal.press("q")],
    ["Ctrl-C", 0, (terminal) => terminal.press("/", "C-c")],
    ["SIGTERM", 143, (terminal) => process.kill(terminal.pid(), "SIGTERM")],
    ["SIGHUP", 129, (terminal) => process.kill(terminal.pid(), "SIGHUP")],
  ])("%s gives the terminal back", async (_, code, end) => {
    await using terminal = await openPlugin(["demo", "--tui", "--pods", "1"], {
      env: { CI: "true" },
    });
    await terminal.shows("[2 Pods]", "llama-1");
    expect([await terminal.fact("alternate_on"), await terminal.fact("cursor_flag")]).toEqual(["1", "0"]);
    await end(terminal);
    // The shell may name the signal.
    expect(await terminal.shows("settings restored")).toMatch(
      new RegExp(`^before\n(\\w+\n)?exit ${code}\nsettings`),
    );
    expect([await terminal.fact("alternate_on"), await terminal.fact("cursor_flag")]).toEqual(["0", "1"]);
  });

  test("a pod's details give the speed that its replies have shown", async () => {
    await using terminal = await openPlugin(["demo", "--tui", "--pods", "1"]);
    await terminal.shows(/Learned speed: [1-9]\S* prompt tokens a second, \d+ms a step/);
  });

  test("doctor catches each fault, and clears it once it is mended", async () => {
    await using terminal = await openPlugin(["demo", "--tui", "--pods", "4"]);
    await terminal.shows(/tokenizer ready +prefix by events/);
    expect(await terminal.styledScreen()).toContain("\x1b[32m● live");
    await terminal.press("4");
    for (const [key, ...signs] of [
      ["T", "✗ EPP304", "401"],
      ["P", "EPP801", /llama-\d/],
      ["E", "EPP802", /llama-\d/],
    ]) {
      await terminal.shows("0 findings");
      await terminal.press(key);
      await terminal.shows(...signs);
      await terminal.press(key);
    }
  });
});
