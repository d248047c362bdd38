import { type HubAccess, isRepositoryId, probeHub } from "../../picker/tokenizer/hub.ts";
import type { LoadReason } from "../../picker/tokenizer/load-failure.ts";
import type { Probes } from "../snapshot/probe-results.ts";

const PUBLIC_HUB = "https://huggingface.co";

/** These say more about this machine's network than about the picker's. */
const INCONCLUSIVE: readonly LoadReason[] = ["network", "rate_limited", "hub_error"];

/** Asks for the tokenizer as the picker would, without downloading it. `announce` is told where, first. */
export async function askHub(
  repository: string,
  { endpoint = PUBLIC_HUB, token }: HubAccess,
  announce: (hub: string) => void,
): Promise<Probes["hub"]> {
  if (!isRepositoryId(repository)) return undefined;
  const hub = new URL(endpoint).origin;
  announce(hub);
  const failure = await probeHub(repository, { endpoint, token });
  if (!failure) return { state: "answered", hub, repository };
  const { reason, message } = failure;
  return INCONCLUSIVE.includes(reason)
    ? { state: "not-checked", reason: `from this machine, ${message.split("; ")[0]}` }
    : { state: "answered", hub, repository, trouble: { reason, message } };
}
