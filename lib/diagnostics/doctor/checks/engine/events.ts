// Where the picker expects cache events, and how a model server is made to publish there.
import { DEFAULT_EVENT_PORTS } from "../../../../picker/cache/events.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { UNKNOWN_TEXT } from "../../../workload/environment.ts";
import type { Shell } from "../../shell.ts";
import { addFlags, edit } from "./fixes.ts";
import { parametersOf } from "./plugins.ts";
import type { KnownServer } from "./servers.ts";

/** Reported by users of F5's picker, and not documented. */
export const F5_EVENT_PORT = 20080;

/** The ports on which the picker dials each pod. */
export function dialledPorts(snapshot: PickerSnapshot): readonly number[] {
  const { port } = parametersOf("zmq-wire", snapshot) ?? {};
  if (typeof port === "number") return [port];
  return snapshot.vendor === "f5" ? [F5_EVENT_PORT] : DEFAULT_EVENT_PORTS;
}

export function publish(server: KnownServer, snapshot: PickerSnapshot): Shell[] {
  const { program, events, container } = server.settings;
  if (program === "simulator")
    return edit(server, "the simulator only dials out, so relay its events to a port of its pod");
  const ports = dialledPorts(snapshot);
  const port = ports.find((each) => each === F5_EVENT_PORT) ?? ports[0] ?? F5_EVENT_PORT;
  const endpoint = `tcp://*:${port}`;
  const rest = events.value?.state === "listening" ? events.value.rest : undefined;
  // The new flag replaces the old one whole, and a value known only at run time cannot be repeated.
  if (Object.values(rest ?? {}).some((value) => String(value).includes(UNKNOWN_TEXT)))
    return edit(server, `in container ${container}, set the endpoint of --kv-events-config to ${endpoint}`);
  const config = {
    // SGLang refuses a key that it does not know.
    ...(program.endsWith("vllm") && { enable_kv_cache_events: true }),
    publisher: "zmq",
    endpoint,
    ...rest,
  };
  return addFlags(server, [`--kv-events-config=${JSON.stringify(config)}`]);
}
