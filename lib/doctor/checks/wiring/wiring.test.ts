import { cases } from "../../../../test/harness/cases.ts";
import { WIRING_CHECKS } from "./checks.ts";

cases(WIRING_CHECKS, [
  [
    "EPP210",
    "the pool names the F5EPP instead of its Service",
    {
      broken: ({ pool }) => Object.assign(pool.spec.endpointPickerRef, { name: "chat" }),
      says: `-p '{"spec":{"endpointPickerRef":{"name":"llama-epp"}}}'`,
    },
  ],
]);
