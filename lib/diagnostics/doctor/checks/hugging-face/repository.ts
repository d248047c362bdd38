import { isRepositoryId } from "../../../../picker/tokenizer/hub.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, SKIP, specPath } from "../../check.ts";
import { isLoaded, loadError, whenLoadFailed } from "./loading.ts";
import { enginesRepository, pin, usesHub, wantedName } from "./source.ts";

export const repository: Check = {
  code: "EPP306",
  severity: "error",
  claim: "The tokenizer's name is a Hugging Face repository",
  explanation:
    "Unless it is pinned, the tokenizer is looked up by the name that the engine serves, which is often an alias from --served-model-name or a path on the pod's disk. Without a token the Hub answers that with 401, as if the token were the fault. Where only the flags show it, it is a warning.",
  causedBy: ["EPP301", "EPP302", "EPP303"],
  run(snapshot) {
    if (!usesHub(snapshot)) return SKIP;
    const [name, engines] = [wantedName(snapshot), enginesRepository(snapshot)];
    const change = {
      path: specPath("tokenizer.name"),
      fix: pin(snapshot, engines === name ? undefined : engines),
    };
    const suspicion = name && aliasEvidence(name, engines, snapshot);
    if (suspicion && loadError(snapshot)?.reason !== "unknown_repository") {
      return {
        ...change,
        severity: "warning",
        inferred: true,
        causedBy: [],
        message: `The tokenizer is looked up as "${name}", which is an alias or a path, so it cannot load`,
        evidence: [suspicion],
      };
    }
    return whenLoadFailed(snapshot, ["unknown_repository"], ({ effect }) => ({
      ...change,
      causedBy: suspicion ? [] : undefined,
      message: `The Hub has no repository "${name ?? "of that name"}", ${effect}`,
      cause: suspicion || "The name is misspelled, or the repository is private and hidden from this token",
    }));
  },
};

function aliasEvidence(
  name: string,
  engines: string | undefined,
  snapshot: PickerSnapshot,
): string | undefined {
  const { spec, probes } = snapshot;
  const exists = isLoaded(snapshot) || (probes.hub?.state === "answered" && !probes.hub.trouble);
  if (exists || name === engines) return undefined;
  if (spec.tokenizer.name)
    return isRepositoryId(name) ? undefined : "spec.tokenizer.name is not of the form ORG/MODEL";
  // A local or quantised copy is often served under its original's name, so ORG/MODEL is suspect only once refused.
  const isRefused = ["no_token", "unknown_repository"].includes(loadError(snapshot)?.reason ?? "");
  if (isRepositoryId(name) && name.includes("/") && !(engines && isRefused)) return undefined;
  return `no tokenizer is pinned, and the engine serves ${engines ? `${engines} under the name ` : ""}"${name}"`;
}
