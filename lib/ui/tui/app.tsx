import { type Key, render, Text, useInput, useWindowSize } from "ink";
import { type ReactElement, useEffect, useReducer } from "react";
import { painted, plain, wantsColor } from "../print/style.ts";
import { printable } from "../print/text.ts";
import type { Screen } from "./page.ts";
import { Session } from "./session.ts";
import type { ViewStore } from "./view-store.ts";

const KEY_NAMES: readonly [keyof Key, string][] = [
  ["upArrow", "UP"],
  ["downArrow", "DOWN"],
  ["leftArrow", "LEFT"],
  ["rightArrow", "RIGHT"],
  ["pageUp", "PAGEUP"],
  ["pageDown", "PAGEDOWN"],
  ["home", "HOME"],
  ["end", "END"],
  ["return", "ENTER"],
  ["escape", "ESCAPE"],
  ["backspace", "BACKSPACE"],
];

const CONTROL_NAMES: Record<string, string> = { "\r": "ENTER", "\n": "ENTER", "\t": "TAB", "\x03": "CTRL-C" };

/** Keys typed faster than they are read arrive as one piece of text. */
function keysOf(input: string, key: Key): string[] {
  const named = KEY_NAMES.find(([flag]) => key[flag])?.[1];
  if (named) return [named];
  if (key.tab) return [key.shift ? "SHIFT-TAB" : "TAB"];
  if (key.ctrl) return [`CTRL-${input.toUpperCase()}`];
  // A key right after Escape arrives together with it, and Ink reports the pair as Alt.
  return [
    ...(key.meta ? ["ESCAPE"] : []),
    ...[...input].map((character) => CONTROL_NAMES[character] ?? character),
  ];
}

function App({ session, store }: { session: Session; store: ViewStore }): ReactElement {
  const [, redraw] = useReducer((frames: number) => frames + 1, 0);
  useEffect(() => store.subscribe(redraw), [store]);
  useInput((input, key) => {
    for (const each of keysOf(input, key)) session.press(each);
    redraw();
  });
  const show = wantsColor(process.stdout) ? painted : plain;
  const lines = session.draw(useWindowSize());
  // Ink drops the last row if it is empty, and would then leave the bottom of the screen.
  return <Text>{lines.map((line) => show(line) || " ").join("\n")}</Text>;
}

/** Takes over the terminal until the user quits. Ink gives it back as it was, also on a signal. */
export async function runTui(store: ViewStore, start?: Screen): Promise<void> {
  const session = new Session(
    {
      viewState: () => store.viewState(),
      want: (interest) => store.want(interest),
      switchNamespace: (namespace) => store.switchNamespace(namespace),
      // OSC 52, which also works through ssh.
      copy: (text) => process.stdout.write(`\x1b]52;c;${Buffer.from(printable(text)).toBase64()}\x07`),
      quit: () => app.unmount(),
    },
    start,
  );
  const app = render(<App session={session} store={store} />, {
    alternateScreen: true,
    incrementalRendering: true,
    // Ink would take CI=true to mean that nobody is watching.
    interactive: true,
  });
  // Left alone, Bun would print a stray error over the screen and carry on.
  const crash = new Promise((_, reject) =>
    process.on("uncaughtException", reject).on("unhandledRejection", reject),
  );
  try {
    await Promise.race([app.waitUntilExit(), store.run(), crash]);
  } finally {
    store.stop();
    app.unmount();
  }
}
