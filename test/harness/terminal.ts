import { readFileSync } from "node:fs";
import { join } from "node:path";
import { EPP, NO_CLUSTER } from "./binary.ts";
import { eventually, run, scratch, succeed } from "./process.ts";

/** A real terminal: a tmux server of its own, whose one pane runs `command`. */
export async function openTerminal(command, { env = {}, columns = 80, rows = 24, cwd = scratch() } = {}) {
  const base = ["tmux", "-u", "-f", "/dev/null", "-S", join(scratch(), "socket")];
  const tmux = (...args) => succeed([...base, ...args.map(String)], { env: { LANG: "C.UTF-8", ...env } });
  await tmux(
    ...["set", "-g", "status", "off", ";", "set", "-g", "remain-on-exit", "on", ";"],
    ...["new-session", "-d", "-x", columns, "-y", rows, "-c", cwd, "--", "env", ...command],
  );
  const screen = () => tmux("capture-pane", "-p");

  return {
    screen,
    /** With the escapes that give it colour. */
    styledScreen: () => tmux("capture-pane", "-p", "-e"),
    /** Keys by tmux's names, such as Enter or C-c. */
    press: (...keys) => tmux("send-keys", ...keys),
    type: (text) => tmux("send-keys", "-l", "--", text),
    resize: (width, height) => tmux("resize-window", "-x", width, "-y", height),
    /** One of tmux's facts about the pane, such as alternate_on. */
    fact: async (name) => (await tmux("display-message", "-p", `#{${name}}`)).trim(),
    /** Waits for a screen that has all of these, and returns it. */
    shows: (...patterns) =>
      eventually(async () => {
        const text = await screen();
        const absent = patterns.find(
          (part) => !(part instanceof RegExp ? part.test(text) : text.includes(part)),
        );
        if (absent) throw new Error(`the screen lacks ${absent}:\n${text}`);
        return text;
      }),
    [Symbol.asyncDispose]: () => run([...base, "kill-server"]),
  };
}

const AROUND = `
  echo before; settings=$(stty -g)
  sh -c 'echo $$ > pid; exec "$@"' sh "$@"; echo "exit $?"
  [ "$settings" = "$(stty -g)" ] && echo "settings restored"; exec sleep 600`;

/** The plugin in a terminal, between a shell's words about how it left that terminal. */
export async function openPlugin(args, { env = {}, ...options } = {}) {
  const cwd = scratch();
  const variables = Object.entries({ NO_COLOR: "", ...NO_CLUSTER, ...env }).map((pair) => pair.join("="));
  const terminal = await openTerminal([...variables, "sh", "-c", AROUND, "sh", ...EPP, ...args], {
    ...options,
    cwd,
  });
  return { ...terminal, pid: () => Number(readFileSync(join(cwd, "pid"), "utf8")) };
}
