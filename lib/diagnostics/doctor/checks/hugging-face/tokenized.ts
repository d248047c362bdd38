import { percent } from "../../../../core/words.ts";
import type { PickerReport } from "../../../../picker/report/report.ts";
import type { SkipReason } from "../../../../picker/tokenizer/skip.ts";
import { objectOf } from "../../../snapshot/inventory.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, PASS, SKIP, type Verdict } from "../../check.ts";
import { byHand, editByHand, kubectlEpp, type Shell, sh } from "../../shell.ts";
import { counter, lookupsOf, MIN_REQUESTS, noEvidence } from "../signals.ts";
import { pin } from "./source.ts";

/** Lower warns sooner, but also about a picker that was only briefly short of CPU. */
const MAX_SKIPPED_SHARE = 0.5;

type Remedy = (snapshot: PickerSnapshot) => Shell[];

const pinTemplate: Remedy = (snapshot) =>
  pin(snapshot, undefined, "one with the chat template that the engine uses, such as the instruct model's");

/** The skips that someone can do something about. */
const ADVICE: Partial<Record<SkipReason, Remedy>> = {
  no_chat_template: pinTemplate,
  template_error: pinTemplate,
  encode_failed: (snapshot) => pin(snapshot, undefined, "another copy of the model's tokenizer"),
  busy: ({ epp }) => editByHand(epp, "give the picker more CPU, in spec.podTemplate:"),
  rendered_by_code: ({ epp }) =>
    editByHand(epp, "set spec.tokenizer.renderer, to ask the engine for the tokens:"),
  renderer_failed: ({ epp }) =>
    editByHand(epp, "raise spec.tokenizer.renderTimeout, or name a renderer with more CPU:"),
};

export const tokenized: Check = {
  code: "EPP312",
  severity: "warning",
  claim: "Prompts are tokenized",
  explanation:
    "A tokenizer can load and still be of no use: it has no chat template, or the picker has too little CPU to keep up. It is a warning when over half of the prompts were not tokenized. For F5's picker, rising no_query and encode_failed counters are often the only sign that its tokenizer did not load at all; --probe then finds the cause.",
  causedBy: ["EPP30", "EPP311", "EPP361", "EPP362"],
  run(snapshot) {
    const report = objectOf(snapshot.report);
    return report ? fromReport(report, snapshot) : fromF5(snapshot);
  },
};

function fromReport({ tokenizer, requests: { routed } }: PickerReport, snapshot: PickerSnapshot): Verdict {
  if (tokenizer.state !== "ready") return SKIP;
  if (tokenizer.trouble?.reason === "bad_chat_template") {
    const message = "The chat template cannot be used, so chats are routed by their bytes";
    return { message, evidence: [tokenizer.trouble.message], fix: pinTemplate(snapshot) };
  }
  const skips = Object.entries(ADVICE).map(([reason, advice]) => ({
    reason,
    advice,
    count: tokenizer.skipped[reason] ?? 0,
  }));
  const worst = skips.reduce((a, b) => (b.count > a.count ? b : a));
  if (worst.count < MIN_REQUESTS || worst.count <= MAX_SKIPPED_SHARE * routed) return PASS;
  return {
    message: "Most prompts are not tokenized, so cache routing only guesses from their bytes",
    evidence: [
      `${worst.count} of ${routed} requests were passed over as ${worst.reason}, with ${tokenizer.name}`,
    ],
    fix: worst.advice(snapshot),
  };
}

function fromF5(snapshot: PickerSnapshot): Verdict {
  const { hit, miss, noQuery } = lookupsOf(snapshot);
  const total = hit + miss + noQuery;
  const failed = counter(snapshot, "epp_tokenizer_guard_events_total", { event: "encode_failed" }) ?? 0;
  if (total < MIN_REQUESTS) return noEvidence(snapshot);
  // A request without a prompt is a no_query too, and no failure.
  if (Math.min(noQuery, failed) <= MAX_SKIPPED_SHARE * total) return PASS;
  const { namespace, epp, probes } = snapshot;
  return {
    severity: hit + miss === 0 ? "error" : "warning",
    inferred: true,
    message: `${percent(noQuery / total)} of the prompts were not tokenized, so they got no cache routing`,
    evidence: [`${noQuery} of ${total} prefix lookups were no_query, and encode_failed is ${failed}`],
    fix: probes.hub
      ? [
          byHand(
            "check that requests name the model by its repository, and that the picker's pods can reach the Hub",
          ),
        ]
      : [byHand("ask the Hub why:"), sh`${kubectlEpp(namespace)} doctor ${epp.metadata.name} --probe`],
  };
}
