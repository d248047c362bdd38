import { join } from "node:path";
import component from "./components/transformers.ts";
import { succeed } from "./process.ts";

export const TRANSFORMERS = component.provides;

/** The answers of the real `transformers`, offline. ask_transformers.py says what a question may hold. */
export async function askTransformers(questions, env = {}) {
  // -S keeps out whatever else this Python has installed.
  const output = await succeed(["python3", "-S", join(import.meta.dir, "ask_transformers.py")], {
    input: JSON.stringify(questions),
    // Bun's tests run in UTC, and templates print the date.
    env: { PYTHONPATH: component.folder, HF_HUB_OFFLINE: "1", TZ: "UTC", ...env },
  });
  return JSON.parse(output);
}
