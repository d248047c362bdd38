import { afterAll } from "bun:test";
import { removeScratch } from "./process.ts";
import { skipped } from "./suite.ts";

afterAll(() => {
  removeScratch();
  for (const message of skipped) console.error(`Skipped: ${message}`);
});
