// What each engine needs to hand a KV cache from a prefill pod to a decode pod.
import { isLoopback } from "../../../../core/address.ts";
import { roleOf } from "../../../../picker/engines/roles.ts";
import type { ModelServer } from "../../../workload/model-server.ts";
import { type EngineSetting, mapSetting } from "../../../workload/setting.ts";
import { type Fault, PASS, type ServingCheck, SKIP, type Verdict } from "../../check.ts";
import { addFlags, edit, inContainer, setVariable } from "../engine/fixes.ts";
import { combine, eachKnownServer, type KnownServer, knownServersOf, unsure } from "../engine/servers.ts";
import { type Agreement, judgeAgreement } from "./agreement.ts";

const CONFIG = "kv-transfer-config";
const NIXL_HOST = "VLLM_NIXL_SIDE_CHANNEL_HOST";
const SGLANG_BOOTSTRAP_PORT = "8998";

/** The connector that moves the cache between pods. A MultiConnector may wrap it with others that offload. */
export function connectorOf({ line }: ModelServer): EngineSetting<string> | undefined {
  const config = line.object(CONFIG);
  return (
    config &&
    mapSetting(
      config,
      (value) =>
        /"((?:Nixl\w*|Mooncake|MoRIIO|P2pNccl)Connector)"/.exec(JSON.stringify(value))?.[1] ??
        String(value.kv_connector ?? "none"),
    )
  );
}

function halfOf({ settings, labels }: KnownServer): string | undefined {
  return [settings.role.value, roleOf(labels).label].find((role) => role === "prefill" || role === "decode");
}

function faultIn(server: KnownServer, message: string, seen: string, fix: Fault["fix"]): Fault {
  return { ...inContainer(server), message, evidence: [`${server.name} has ${seen}`], fix };
}

const REQUIREMENTS: readonly [programs: RegExp, judge: (server: KnownServer) => Verdict][] = [
  [
    /vllm$/,
    (server) => {
      const config = server.settings.line.object(CONFIG);
      if (!config) return SKIP;
      if (!config.value) return unsure(server, config);
      if (config.value.kv_role || !config.value.kv_connector) return PASS;
      const fix = edit(server, `add "kv_role":"kv_both" to --${CONFIG}`);
      return faultIn(
        server,
        "The KV connector has no role, so vLLM does not start",
        `no kv_role in --${CONFIG}`,
        fix,
      );
    },
  ],
  [
    // Dynamo's worker finds the address by itself.
    /^vllm$/,
    (server) => {
      const { line } = server.settings;
      if (halfOf(server) !== "prefill" || !connectorOf(server.settings)?.value?.startsWith("Nixl"))
        return SKIP;
      const host = line.text(NIXL_HOST) ?? line.otherwise("localhost", `no ${NIXL_HOST}`);
      // The pod's own address is known only at run time, so such a value is the right one.
      if (host.value === undefined) return line.text(NIXL_HOST) ? PASS : unsure(server, host);
      if (!isLoopback(host.value) && host.value !== "0.0.0.0") return PASS;
      return faultIn(
        server,
        "Prefill pods give decode pods an address that is not theirs, so no KV cache can be fetched",
        host.isDefault ? `${host.from}, and so names localhost` : `${NIXL_HOST}=${host.value}`,
        setVariable(server, NIXL_HOST, { fieldPath: "status.podIP" }),
      );
    },
  ],
  [
    /^dynamo\.vllm$/,
    (server) => {
      const { role, line } = server.settings;
      // Releases with --is-prefill-worker or --connector used NIXL by default.
      if (role.value !== "prefill" || role.from !== "--disaggregation-mode" || line.text("connector"))
        return SKIP;
      if (line.object(CONFIG)) return PASS;
      const absent = line.otherwise(true, `no --${CONFIG}`);
      if (!absent.value) return unsure(server, absent);
      const fix = addFlags(server, [`--${CONFIG}={"kv_connector":"NixlConnector","kv_role":"kv_both"}`]);
      return {
        ...faultIn(server, "The prefill worker has no KV connector, so it does not start", absent.from, fix),
        severity: "warning",
        inferred: true,
      };
    },
  ],
];

export const transferConfigured: ServingCheck = {
  code: "EPP442",
  severity: "error",
  claim: "Each engine has what its KV connector needs",
  explanation: `vLLM needs a kv_role beside its kv_connector. With NIXL, a prefill pod tells decode pods to fetch the cache from ${NIXL_HOST}, which is localhost unless it is set to the pod's address. Since Dynamo 1.0, a vLLM prefill worker needs --${CONFIG}.`,
  run: (snapshot) =>
    eachKnownServer(snapshot, (server) =>
      combine(
        REQUIREMENTS.map(([programs, judge]) =>
          programs.test(server.settings.program) ? judge(server) : SKIP,
        ),
      ),
    ),
};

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
    Boolean(connectorOf(server)?.value?.startsWith("Nixl")) &&
    !JSON.stringify(server.line.object(CONFIG)?.value).includes('"enforce_handshake_compat":false');
  return (prefill, decode) => (isChecked(decode) ? read(prefill, decode) : undefined);
}

const FAILS = "no KV cache can be handed over";
const VLLM = /vllm$/;
const SGLANG = /sglang$/;

const ROLE_AGREEMENTS: readonly (Agreement<ModelServer> & { programs: RegExp })[] = [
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
    what: "the bootstrap port",
    so: "decode pods wait for a KV cache that never comes",
    read: ({ line }, { front }) =>
      front && [
        line.text("disaggregation-bootstrap-port") ??
          line.otherwise(SGLANG_BOOTSTRAP_PORT, "SGLang's default"),
        front.line.text("SGLANG_BOOTSTRAP_PORT") ??
          front.line.otherwise(SGLANG_BOOTSTRAP_PORT, "the sidecar's default"),
      ],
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
      (server) => halfOf(server) ?? "",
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
              fix: row.what.startsWith("--")
                ? addFlags(second, [`${row.what}=${value}`])
                : edit(second, `give it ${row.what} of ${first.name}, ${value}`),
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
