import { afterAll } from "bun:test";
import { removeScratch, scratch } from "./process.ts";
import { skipped } from "./suite.ts";

// A picker looks for the tokenizer of any model that a pod names, and no test may reach the real Hub.
process.env.HF_HUB_OFFLINE = "1";
process.env.HF_HOME = scratch();

afterAll(() => {
  removeScratch();
  for (const message of skipped) console.error(`Skipped: ${message}`);
});
