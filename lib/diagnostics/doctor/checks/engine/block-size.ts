import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import type { EngineSetting } from "../../../workload/setting.ts";
import { type Check, PASS, SKIP, specPath } from "../../check.ts";
import { patch, type Shell } from "../../shell.ts";
import { addFlags, edit } from "./fixes.ts";
import {
  eachServer,
  loadOf,
  runsThePoolsEngine,
  type Server,
  serversOf,
  unrecognised,
  unsure,
} from "./servers.ts";

export const blockSize: Check = {
  code: "EPP406",
  severity: "error",
  claim: "The block size is the model servers'",
  explanation:
    "Cache events describe whole blocks, so a picker that keeps to another spec.blockSize can use none of them. This picker adopts the size that a pod's events carry. That size is trusted first; then the running engine's metrics, since hybrid models raise it at start; then --block-size or --page-size; then the default, which is 16 for vLLM, 1 for SGLang and 64 for Dynamo's mocker. It is only a warning where the picker has adopted the size, a default is assumed, or no events are published.",
  run: (snapshot) =>
    eachServer(snapshot, (server) => {
      if (server.settings && !runsThePoolsEngine(server, snapshot)) return SKIP;
      const size = sizeOf(server, snapshot);
      if (!size) return unrecognised(server);
      if (size.value === undefined) return unsure(server, size);
      if (size.value === snapshot.spec.blockSize) return PASS;
      const isAdopted = server.endpoints.some(({ events }) => events.blockSize === size.value);
      const publishes = server.settings?.events.value?.state !== "off";
      const unadopted = publishes ? "its cache events match no prompt" : "cache hits are misjudged";
      return {
        severity: isAdopted || size.isDefault || !publishes ? "warning" : "error",
        inferred: size.isDefault,
        path: specPath("blockSize"),
        message: `The block size is ${snapshot.spec.blockSize} here and ${size.value} in the engine, so ${isAdopted ? "the picker has adopted the engine's" : unadopted}`,
        consequence: isAdopted
          ? "Each new pod's hits are misjudged until its first cache events."
          : "Requests are still served, but more of them recompute their prompt.",
        evidence: [`${server.name} has blocks of ${size.value} (${size.from})`],
        fix: fix(server, size.value, snapshot),
      };
    }),
};

function sizeOf(server: Server, snapshot: PickerSnapshot): EngineSetting<number> | undefined {
  const carried = server.endpoints.find(({ events }) => events.blockSize)?.events.blockSize;
  if (carried) return { value: carried, from: "its cache events" };
  const live =
    server.endpoints.find((each) => each.blockSize)?.blockSize ?? loadOf(server, snapshot)?.blockSize;
  const given = server.settings?.blockSize;
  // An engine only ever raises the size that it is given. A lower figure is that of a hybrid model's smallest group.
  const isSmallestGroup = live && given?.value && !given.isDefault && live < given.value;
  return live && !isSmallestGroup ? { value: live, from: "its metrics" } : given;
}

function fix(server: Server, size: number, snapshot: PickerSnapshot): Shell[] {
  const { epp, spec } = snapshot;
  const isCommon = serversOf(snapshot).every((other) => (sizeOf(other, snapshot)?.value ?? size) === size);
  if (isCommon) return [patch(epp, { spec: { blockSize: size } })];
  if (!runsThePoolsEngine(server, snapshot))
    return edit(server, `give it blocks of ${spec.blockSize} tokens`);
  const flag = server.settings.program.endsWith("sglang") ? "page-size" : "block-size";
  return addFlags(server, [`--${flag}=${spec.blockSize}`]);
}
