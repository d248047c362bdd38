import { join } from "node:path/posix";
import { type Check, PASS, SKIP, specPath } from "../../check.ts";
import { editByHand } from "../../shell.ts";
import { isLoaded, loadError } from "./loading.ts";
import { picker, usesHub } from "./source.ts";

export const localPath: Check = {
  code: "EPP309",
  severity: "error",
  claim: "A local tokenizer's folder is mounted in the picker's container",
  explanation:
    "With source: local, the files must be mounted through spec.podTemplate. It is a warning when no mount covers the path, since a custom image may hold the files, and an error when the picker has failed to find them. A snapshots/ folder of a Hugging Face cache, mounted alone, holds only links that lead nowhere.",
  run(snapshot) {
    const { path } = snapshot.spec.tokenizer;
    if (usesHub(snapshot) || !path) return SKIP;
    if (isLoaded(snapshot)) return PASS;
    const folder = (text: string): string => join("/", text, "/");
    const mounts = (picker(snapshot)?.volumeMounts ?? []).map(({ mountPath }) => mountPath);
    // Files may be mounted one by one, below the folder.
    const isMounted = mounts
      .map(folder)
      .some((mount) => folder(path).startsWith(mount) || mount.startsWith(folder(path)));
    const trouble = loadError(snapshot);
    const failed = trouble?.reason === "bad_path" ? trouble : undefined;
    if (isMounted && !failed) return PASS;
    return {
      severity: failed ? "error" : "warning",
      inferred: !failed,
      path: specPath("tokenizer.path"),
      message: `${isMounted ? "The tokenizer's files are not" : "Nothing is mounted"} at ${path}, so the tokenizer cannot load`,
      evidence: [
        ...(failed?.evidence ?? []),
        `the picker's container mounts ${mounts.join(", ") || "nothing"}`,
      ],
      fix: editByHand(
        snapshot.epp,
        `in spec.podTemplate, mount a volume with the files themselves at ${path} in container ${picker(snapshot)?.name ?? "epp"}:`,
      ),
    };
  },
};
