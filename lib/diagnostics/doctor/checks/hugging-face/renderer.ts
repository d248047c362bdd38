import { objectOf } from "../../../snapshot/inventory.ts";
import { codeRenderingOf } from "../../../workload/rendering-flags.ts";
import { type Check, PASS, SKIP, specPath } from "../../check.ts";
import { byHand } from "../../shell.ts";
import { knownServersOf } from "../engine/servers.ts";
import { noEvidence } from "../signals.ts";
import { askThePods, renderingOf } from "./source.ts";

export const rendererNeeded: Check = {
  code: "EPP361",
  severity: "warning",
  claim: "A model that is rendered by code has a renderer",
  explanation:
    "Engines make the prompts of gpt-oss, of Mistral's models and of DeepSeek V3.2 and later with code, and not with a chat template. The picker does not imitate that. It routes such chats by their bytes, without cache events, unless spec.tokenizer.renderer lets it ask an engine for their tokens. Where only the model's name or the flags show it, it is info.",
  causedBy: ["EPP30", "EPP360"],
  run(snapshot) {
    const settings = renderingOf(snapshot);
    if (!settings || snapshot.vendor === "f5") return SKIP;
    const { state, trouble } = objectOf(snapshot.report)?.tokenizer ?? {};
    const fault = {
      path: specPath("tokenizer.renderer"),
      message:
        "The engine renders this model's chats by code, so they are routed by their bytes, without cache events",
      fix: askThePods(snapshot),
    };
    if (trouble?.reason === "rendered_by_code")
      return { ...fault, evidence: [`the picker reports: ${trouble.message.split("; ")[0]}`] };
    if (settings.renderer || state === "ready") return PASS;
    const evidence = knownServersOf(snapshot).flatMap(({ name, settings: server }) => {
      const why = codeRenderingOf(server);
      return why ? [`in ${name}, ${why}`] : [];
    });
    return evidence.length === 0 ? PASS : { ...fault, severity: "info", inferred: true, evidence };
  },
};

export const rendererAnswers: Check = {
  code: "EPP362",
  severity: "warning",
  claim: "The renderer answers",
  explanation:
    "With spec.tokenizer.renderer, the picker asks an engine for each prompt's tokens. After three failures in a row it routes by bytes, and tries again at most 30 s apart. vLLM serves its render routes only with --enable-scale-out, or as vllm launch render.",
  run(snapshot) {
    const report = objectOf(snapshot.report);
    if (!report) return renderingOf(snapshot)?.renderer ? noEvidence(snapshot) : SKIP;
    const { trouble } = report.tokenizer;
    if (!trouble?.reason.startsWith("renderer_")) return renderingOf(snapshot)?.renderer ? PASS : SKIP;
    const [cause, ...advice] = trouble.message.split("; ");
    return {
      path: specPath("tokenizer.renderer"),
      message: "The renderer fails, so prompts are routed by their bytes, without cache events",
      evidence: [`the picker reports: ${cause}`],
      fix: [byHand(advice.join("; "))],
    };
  },
};
