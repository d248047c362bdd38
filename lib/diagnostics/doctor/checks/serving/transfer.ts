// What each engine needs to hand a KV cache from a prefill pod to a decode pod.
import { isLoopback } from "../../../../core/address.ts";
import { AIBRIX_MODEL_LABEL } from "../../../workload/aibrix.ts";
import { halfOf } from "../../../workload/half.ts";
import type { ModelServer } from "../../../workload/model-server.ts";
import { type EngineSetting, mapSetting } from "../../../workload/setting.ts";
import { type Fault, PASS, type ServingCheck, SKIP, type Verdict } from "../../check.ts";
import { addFlags, edit, inContainer, setVariable } from "../engine/fixes.ts";
import { combine, eachKnownServer, type KnownServer, unsure } from "../engine/servers.ts";

export const TRANSFER_FLAG = "kv-transfer-config";
const NIXL_HOST = "VLLM_NIXL_SIDE_CHANNEL_HOST";

/** The connector that moves the cache between pods. A MultiConnector may wrap it with others that offload. */
export function connectorOf({ line }: ModelServer): EngineSetting<string> | undefined {
  const config = line.object(TRANSFER_FLAG);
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

export function usesNixl(server: ModelServer): boolean {
  return connectorOf(server)?.value?.startsWith("Nixl") ?? false;
}

function faultIn(server: KnownServer, message: string, seen: string, fix: Fault["fix"]): Fault {
  return { ...inContainer(server), message, evidence: [`${server.name} has ${seen}`], fix };
}

const REQUIREMENTS: readonly [programs: RegExp, judge: (server: KnownServer) => Verdict][] = [
  [
    /vllm$/,
    (server) => {
      const config = server.settings.line.object(TRANSFER_FLAG);
      if (!config) return SKIP;
      if (!config.value) return unsure(server, config);
      if (config.value.kv_role || !config.value.kv_connector) return PASS;
      const corrected = JSON.stringify({ ...config.value, kv_role: "kv_both" });
      // A connector's other settings may hold a credential, or a value that is known only at run time.
      const fix =
        Object.keys(config.value).length === 1
          ? addFlags(server, [`--${TRANSFER_FLAG}=${corrected}`])
          : edit(server, `add "kv_role":"kv_both" to --${TRANSFER_FLAG}`);
      return faultIn(
        server,
        "The KV connector has no role, so vLLM does not start",
        `no kv_role in --${TRANSFER_FLAG}`,
        fix,
      );
    },
  ],
  [
    // Dynamo's worker finds the address by itself.
    /^vllm$/,
    (server) => {
      const { line } = server.settings;
      if (halfOf(server.settings, server.labels) !== "prefill" || !usesNixl(server.settings)) return SKIP;
      const host = line.text(NIXL_HOST) ?? line.otherwise("localhost", `no ${NIXL_HOST}`);
      // The pod's own address is known only at run time, so such a value is the right one.
      if (host.value === undefined) return line.text(NIXL_HOST) ? PASS : unsure(server, host);
      // AIBrix's gateway gives decode pods the address itself, so there the engine need only listen on it.
      const isReachable =
        host.value === "0.0.0.0" ? AIBRIX_MODEL_LABEL in server.labels : !isLoopback(host.value);
      if (isReachable) return PASS;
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
      if (line.object(TRANSFER_FLAG)) return PASS;
      const absent = line.otherwise(true, `no --${TRANSFER_FLAG}`);
      if (!absent.value) return unsure(server, absent);
      const fix = addFlags(server, [
        `--${TRANSFER_FLAG}={"kv_connector":"NixlConnector","kv_role":"kv_both"}`,
      ]);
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
  explanation: `vLLM needs a kv_role beside its kv_connector. With NIXL, a prefill pod tells decode pods to fetch the cache from ${NIXL_HOST}, which is localhost unless it is set to the pod's address. Since Dynamo 1.0, a vLLM prefill worker needs --${TRANSFER_FLAG}.`,
  run: (snapshot) =>
    eachKnownServer(snapshot, (server) =>
      combine(
        REQUIREMENTS.map(([programs, judge]) =>
          programs.test(server.settings.program) ? judge(server) : SKIP,
        ),
      ),
    ),
};
