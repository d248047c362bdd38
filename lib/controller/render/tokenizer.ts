import type { F5EPPSpec } from "../../cluster/api/f5epp.ts";
import type { PodPart } from "./container.ts";

const CACHE = { name: "tokenizer-cache", mountPath: "/var/cache/huggingface" };

/** The root is read-only, so downloads need a volume even when they need not be kept. */
export function tokenizerPart({ cacheClaim, hfTokenSecret }: F5EPPSpec["tokenizer"]): PodPart {
  const token = hfTokenSecret
    ? [{ name: "HF_TOKEN", valueFrom: { secretKeyRef: { ...hfTokenSecret, optional: true } } }]
    : [];
  const source = cacheClaim ? { persistentVolumeClaim: { claimName: cacheClaim } } : { emptyDir: {} };
  return {
    picker: {
      env: [{ name: "HF_HOME", value: CACHE.mountPath }, ...token],
      volumeMounts: [CACHE],
    },
    volumes: [{ name: CACHE.name, ...source }],
  };
}
