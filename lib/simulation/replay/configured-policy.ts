import { type Checked, formatProblem, invalid, valid } from "../../core/schema/problem.ts";
import { loadRouting } from "../../picker/config/load.ts";
import type { PoolConfig } from "../../picker/config/pool-config.ts";
import type { CreatePolicy } from "./policies.ts";

/** A user's pool.yaml as a policy, with the parts of it that a replay leaves out. */
export function configuredPolicy(value: unknown): Checked<{ policy: CreatePolicy; unsimulated: string[] }> {
  const loaded = loadRouting(value, { engine: "vllm" });
  if (!loaded.ok) return loaded;
  const { profiles, flowPolicy, admitters, notes } = loaded.value;
  const [split] = profiles.stages;
  if (split) {
    const message = `picks pods to ${split.stage}, but a simulated pod does every stage itself; replay a copy with one profile`;
    return invalid([{ path: ["schedulingProfiles"], message }]);
  }
  const unsimulated = notes.map(formatProblem);
  if (flowPolicy || admitters.length > 0)
    unsimulated.push(
      "flow control and admission are not simulated, so no request is queued or shed at the picker.",
    );
  return valid({ policy: () => ({ config: value as PoolConfig }), unsimulated });
}
