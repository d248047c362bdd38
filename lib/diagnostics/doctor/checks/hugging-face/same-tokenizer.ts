import { objectOf } from "../../../snapshot/inventory.ts";
import { type Check, PASS, SKIP, specPath } from "../../check.ts";
import { loadError } from "./loading.ts";
import { enginesRepository, pin, usesHub } from "./source.ts";

/** Model families, each with the major release that brought a new vocabulary. */
const FAMILY =
  /(llama|qwen|gemma|mistral|mixtral|phi|deepseek|granite|smollm|gpt|glm|kimi|falcon|olmo)[-_]?(\d(?!\d*b))?/g;

export const sameTokenizer: Check = {
  code: "EPP310",
  severity: "warning",
  claim: "The picker's tokenizer is the model's",
  explanation:
    "With another model's tokenizer, the picker's blocks never match the engine's. Pinning an ungated copy or a base model is common, so only names are compared, and loosely: it is a warning when they are of different families or major releases, such as Llama 2 and Llama 3.",
  run(snapshot) {
    const used = snapshot.spec.tokenizer.name || objectOf(snapshot.report)?.tokenizer.name;
    const engines = enginesRepository(snapshot);
    if (!used || !engines || !usesHub(snapshot) || loadError(snapshot)?.reason === "unknown_repository")
      return SKIP;
    const [ours, theirs] = [familiesOf(used), familiesOf(engines)];
    if (used !== engines && (ours.length === 0 || theirs.length === 0)) return SKIP;
    if (used === engines || ours.some((a) => theirs.some((b) => a.startsWith(b) || b.startsWith(a))))
      return PASS;
    return {
      inferred: true,
      path: specPath("tokenizer.name"),
      message:
        "The picker's tokenizer seems to be another model's, so its blocks match nothing in the engines' caches",
      evidence: [`the picker uses ${used}, and the model servers load ${engines}`],
      fix: pin(snapshot, engines),
    };
  },
};

function familiesOf(repository: string): string[] {
  const name = repository.slice(repository.indexOf("/") + 1).toLowerCase();
  // Qwen has kept its vocabulary from one release to the next.
  return [...name.matchAll(FAMILY)].map(([, family = "", release = ""]) =>
    family === "qwen" ? family : family + release,
  );
}
