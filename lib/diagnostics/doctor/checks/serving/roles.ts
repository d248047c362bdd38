// What prefill and decode pods must agree on, for a KV cache to pass from one to the other.
import { halfOf } from "../../../workload/half.ts";
import type { ModelServer } from "../../../workload/model-server.ts";
import { asInteger, type EngineSetting, mapSetting } from "../../../workload/setting.ts";
import type { ServingCheck } from "../../check.ts";
import type { Shell } from "../../shell.ts";
import { addFlags, edit, inContainer, setVariable } from "../engine/fixes.ts";
import { combine, type KnownServer, knownServersOf } from "../engine/servers.ts";
import { type Agreement, judgeAgreement } from "./agreement.ts";
import { connectorOf, TRANSFER_FLAG, usesNixl } from "./transfer.ts";

interface RoleAgreement extends Agreement<ModelServer> {
  programs: RegExp;
  /** Gives the decode pods the prefill pods' value, where `what` is not the flag to set. */
  fix?(decode: KnownServer, value: string): Shell[];
}

type Read = (server: ModelServer) => EngineSetting<string | number> | undefined;

/** A setting that is read from both in the same way. */
function onBoth(read: Read): Agreement<ModelServer>["read"] {
  return (prefill, decode) => {
    const [first, second] = [read(prefill), read(decode)];
    return first && second && [first, second];
  };
}

/** Without `usual`, the flag is compared only where both give it. */
function flag(name: string, usual?: string): Agreement<ModelServer>["read"] {
  return onBoth(({ line }) => line.text(name) ?? (usual ? line.otherwise(usual, "the default") : undefined));
}

/** vLLM compares these in NIXL's handshake, unless it is told not to. */
function inHandshake(read: Agreement<ModelServer>["read"]): Agreement<ModelServer>["read"] {
  const isChecked = (server: ModelServer): boolean =>
    usesNixl(server) &&
    !JSON.stringify(server.line.object(TRANSFER_FLAG)?.value).includes('"enforce_handshake_compat":false');
  return (prefill, decode) => (isChecked(decode) ? read(prefill, decode) : undefined);
}

/** The prefill engine listens on it, and the decode pod's sidecar must know it. Both have 8998 by default. */
function bootstrapPort(
  ofEngine: string,
  ofSidecar: string,
  applies: (prefill: ModelServer) => boolean = () => true,
): Omit<RoleAgreement, "programs"> {
  return {
    what: "the bootstrap port",
    so: "decode pods wait for a KV cache that never comes",
    read: (prefill, { front }) =>
      front && applies(prefill)
        ? [
            prefill.line.text(ofEngine) ?? prefill.line.otherwise("8998", "the engine's default"),
            front.line.text("mooncake-bootstrap-port", ofSidecar) ??
              front.line.otherwise("8998", "the sidecar's default"),
          ]
        : undefined,
    fix(decode, port) {
      const { front } = decode.settings;
      return front?.line.text("mooncake-bootstrap-port")
        ? addFlags(decode, [`--mooncake-bootstrap-port=${port}`], front)
        : setVariable(decode, ofSidecar, port, front);
    },
  };
}

/** Only the methods that read the model's hidden states put layers of their own into the cache. */
function draftMethod({ line }: ModelServer): EngineSetting<string> {
  const config = line.object("speculative-config");
  if (!config) return line.otherwise("none", "no --speculative-config");
  return mapSetting(config, ({ method }) => {
    if (typeof method !== "string") return undefined;
    return /mtp$/.test(method) ? "mtp" : /eagle|dflash|dspark/.test(method) ? method : "none";
  });
}

function tensorParallelism({ line }: ModelServer): EngineSetting<number> {
  return asInteger(line.text("tensor-parallel-size", "tp") ?? line.otherwise("1", "vLLM's default"));
}

const FAILS = "no KV cache can be handed over";
const VLLM = /vllm$/;
const SGLANG = /sglang$/;

const ROLE_AGREEMENTS: readonly RoleAgreement[] = [
  { programs: VLLM, what: "the KV connector", so: FAILS, read: onBoth(connectorOf) },
  { programs: VLLM, what: "--kv-cache-dtype", so: FAILS, read: inHandshake(flag("kv-cache-dtype", "auto")) },
  { programs: VLLM, what: "--dtype", so: FAILS, isWarning: true, read: inHandshake(flag("dtype")) },
  { programs: VLLM, what: "--attention-backend", so: FAILS, read: inHandshake(flag("attention-backend")) },
  {
    programs: VLLM,
    what: "the model argument",
    so: FAILS,
    isWarning: true,
    read: inHandshake(onBoth(({ model }) => model)),
  },
  {
    programs: VLLM,
    what: "the release",
    so: FAILS,
    isWarning: true,
    read: inHandshake(
      onBoth(({ image }) => {
        const value = /:v?(\d+\.\d+\.\d+)[^/]*$/.exec(image)?.[1];
        return value ? { value, from: "its image" } : undefined;
      }),
    ),
  },
  {
    programs: VLLM,
    what: "--block-size",
    so: FAILS,
    isWarning: true,
    // NIXL can join small prefill blocks into larger decode blocks, and not the reverse.
    read: ({ blockSize: first }, { blockSize: second }) =>
      first.value && second.value && second.value > first.value && second.value % first.value === 0
        ? undefined
        : [first, second],
  },
  {
    programs: VLLM,
    what: "--tensor-parallel-size",
    so: `${FAILS} unless one size divides the other`,
    read(prefill, decode) {
      const sizes = [tensorParallelism(prefill), tensorParallelism(decode)] as const;
      const [first = 1, second = 1] = sizes.map(({ value }) => value);
      return usesNixl(decode) && Math.max(first, second) % Math.min(first, second) > 0 ? sizes : undefined;
    },
    fix: (decode, size) =>
      edit(
        decode,
        `give it a --tensor-parallel-size that divides ${size} or is a multiple, and as many GPUs`,
      ),
  },
  {
    programs: VLLM,
    what: "the method of speculative decoding",
    so: "recent releases of vLLM hand over no KV cache",
    isWarning: true,
    read: inHandshake(onBoth(draftMethod)),
  },
  {
    programs: /^vllm$/,
    ...bootstrapPort(
      "VLLM_MOONCAKE_BOOTSTRAP_PORT",
      "MOONCAKE_BOOTSTRAP_PORT",
      (prefill) => connectorOf(prefill)?.value === "MooncakeConnector",
    ),
  },
  { programs: SGLANG, what: "--page-size", so: FAILS, read: onBoth(({ blockSize }) => blockSize) },
  { programs: SGLANG, what: "--kv-cache-dtype", so: FAILS, read: flag("kv-cache-dtype", "auto") },
  {
    programs: SGLANG,
    what: "--disaggregation-transfer-backend",
    so: FAILS,
    read: flag("disaggregation-transfer-backend", "mooncake"),
  },
  {
    programs: /^sglang$/,
    ...bootstrapPort("disaggregation-bootstrap-port", "SGLANG_BOOTSTRAP_PORT"),
  },
  {
    programs: /./,
    what: "the longest prompt",
    so: "prefill pods refuse prompts that decode pods would take",
    isWarning: true,
    read(prefill, decode) {
      const limits = onBoth(({ line }) => line.text("max-model-len", "context-length"))(prefill, decode);
      return limits && Number(limits[0].value) < Number(limits[1].value) ? limits : undefined;
    },
  },
];

export const rolesAgree: ServingCheck = {
  code: "EPP443",
  severity: "error",
  claim: "Prefill and decode pods agree on their KV cache",
  explanation: `A decode pod copies the prefill pod's cache as it is. Under vLLM the two are compared in ${whatIsCompared("vllm")}; under SGLang in ${whatIsCompared("sglang")}. A difference from a default, or one that only some releases refuse, is a warning.`,
  causedBy: ["EPP410", "EPP432", "EPP433"],
  run(snapshot) {
    const { prefill = [], decode = [] } = Object.groupBy(
      knownServersOf(snapshot),
      (server) => halfOf(server.settings, server.labels) ?? "",
    );
    // Each is compared with the first of the other half, which finds any difference in linear time.
    const pairs = [
      ...prefill.map((each) => [each, decode[0]]),
      ...decode.slice(1).map((each) => [prefill[0], each]),
    ];
    return combine(
      pairs.flatMap(([first, second]) => {
        if (!first || !second || first.settings.program !== second.settings.program) return [];
        return ROLE_AGREEMENTS.filter(({ programs }) => programs.test(first.settings.program)).map((row) =>
          judgeAgreement(
            row,
            [first.settings, second.settings],
            [first.name, second.name],
            ({ value }) => ({
              ...inContainer(second),
              fix:
                row.fix?.(second, String(value)) ??
                (row.what.startsWith("--")
                  ? addFlags(second, [`${row.what}=${value}`])
                  : edit(second, `give it ${row.what} of ${first.name}, ${value}`)),
            }),
            "Prefill and decode",
          ),
        );
      }),
    );
  },
};

function whatIsCompared(program: string): string {
  return ROLE_AGREEMENTS.flatMap(({ programs, what }) => (programs.test(program) ? what : [])).join(", ");
}
