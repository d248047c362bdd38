import { distance } from "fastest-levenshtein";

/** Other pickers' plugins that would route wrongly if they were ignored, with what to do instead. */
const UNSUPPORTED: readonly [types: RegExp, advice: string][] = [
  [
    /^data-parallel-profile-handler$/,
    "remove it, and list each rank's port in the InferencePool's targetPorts",
  ],
  [
    /^(dcgm-(data-source|extractor)|endpoint-attribute-(filter|scorer))$/,
    "only the engines' own metrics are read; use kv-cache-utilization-scorer",
  ],
  [/^topology-(extractor|affinity-(filter|scorer))$/, "give each zone or rack a pool of its own"],
  [/^mm-embeddings-cache-(producer|scorer)$/, "prefix-cache-scorer follows images as part of the prompt"],
  [/^(vllmgrpc|vertexai)-parser$/, "only JSON requests are read"],
  [/^multicluster-/, "a picker serves one pool"],
  [/^predicted-latency-scorer$/, "use latency-scorer"],
  [/^(session-affinity-filter|session-id-producer)$/, "use session-affinity-scorer"],
  [/^utilization-filter$/, "list utilization-detector in the profile"],
  [/^priority-holdback-policy$/, "use soft-reflective-ceiling-policy"],
  [
    /^(context-length-aware|header-label-affinity-scorer)$/,
    "give each group of pods a pool and a route of its own",
  ],
  [/^(models-data-(source|extractor))$/, "remove it; requests already go to the pods that list their model"],
];

/** Types share long endings, such as -cache-scorer, so only a slip of a few letters is taken for near. */
const MAX_EDITS = 3;

export function unknownTypeMessage(type: string, known: readonly string[]): string {
  const name = JSON.stringify(type.slice(0, 64));
  const [, advice] = UNSUPPORTED.find(([types]) => types.test(type)) ?? [];
  if (advice) return `${name} is not supported; ${advice}`;
  const edits = known.map((each) => distance(type.slice(0, 64).toLowerCase(), each));
  const fewest = Math.min(...edits);
  return fewest <= MAX_EDITS
    ? `unknown plugin type ${name}; did you mean "${known[edits.indexOf(fewest)]}"?`
    : `unknown plugin type ${name}; remove it, or choose one from docs/reference/plugins.md`;
}
