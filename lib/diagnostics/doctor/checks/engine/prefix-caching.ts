import { type Check, PASS, SKIP } from "../../check.ts";
import { addFlags, inContainer, removeFlag } from "./fixes.ts";
import { parametersOf } from "./plugins.ts";
import { eachKnownServer, unsure } from "./servers.ts";

export const prefixCaching: Check = {
  code: "EPP409",
  severity: "warning",
  claim: "The model servers cache prompt prefixes",
  explanation:
    "The picker sends a prompt to the pod that has seen its beginning. With --no-enable-prefix-caching or --disable-radix-cache that pod has kept nothing, and the preference only unbalances the pool. Decode pods are exempt, since they compute no prompt.",
  run(snapshot) {
    if (!parametersOf("prefix-cache", snapshot)) return SKIP;
    return eachKnownServer(snapshot, (server) => {
      const { program, prefixCaching: caching, role } = server.settings;
      if (role.value === "decode" || (snapshot.spec.mode === "disaggregated" && server.settings.front))
        return SKIP;
      if (caching.value !== false) return caching.value ? PASS : unsure(server, caching);
      return {
        ...inContainer(server),
        message: "The model server keeps no prefix cache, so routing by prefix saves nothing",
        evidence: [`${server.name} has ${caching.from}`],
        fix: program.endsWith("vllm")
          ? addFlags(server, ["--enable-prefix-caching"])
          : removeFlag(server, caching.from),
      };
    });
  },
};
