import { type Check, PASS, SKIP } from "../../check.ts";
import { publish } from "./events.ts";
import { inContainer } from "./fixes.ts";
import { eventPlugin, parametersOf } from "./plugins.ts";
import { eachKnownServer, receivesEvents, unsure } from "./servers.ts";

export const eventsPublished: Check = {
  code: "EPP407",
  severity: "warning",
  claim: "The model servers publish cache events",
  explanation:
    'With cache events the picker knows which blocks each pod holds; without them it estimates from its own picks. They are off by default, which is only noted. It is a warning when --kv-events-config is given and has no effect: vLLM needs "enable_kv_cache_events": true, SGLang needs "publisher": "zmq", and an endpoint without "*" makes the engine dial out instead of listening. So does 0.0.0.0, except in SGLang 1.0.1 and later, which also obey the key "bind".',
  run(snapshot) {
    const wire = parametersOf(eventPlugin(snapshot), snapshot);
    if (!wire) return SKIP;
    return eachKnownServer(snapshot, (server) => {
      const { engine, program, events, role, prefixCaching } = server.settings;
      const publishesNothing =
        prefixCaching.value === false || (engine === "dynamo" && role.value === "decode");
      if (publishesNothing || program === "dynamo.mocker" || program.endsWith("trtllm")) return SKIP;
      if (receivesEvents(server) || events.value?.state === "listening") return PASS;
      if (!events.value) return unsure(server, events);
      const fault = { ...inContainer(server), fix: publish(server, snapshot) };
      if (events.value.state === "off") {
        return {
          ...fault,
          severity: events.isDefault && engine !== "dynamo" ? "info" : "warning",
          // Early Dynamo workers turned them on by themselves.
          inferred: events.isDefault && engine === "dynamo",
          message:
            "The model server publishes no cache events, so the picker can only estimate what each pod holds",
          evidence: [`${server.name} has ${events.from}`],
        };
      }
      if (/^tcp:\/\/\[?::\]?:/.test(events.value.endpoint)) {
        return {
          ...fault,
          message: "The engine cannot bind an IPv6 address for its cache events, so it crashes as it starts",
          evidence: [`${server.name} publishes on ${events.value.endpoint} (${events.from})`],
        };
      }
      // A Dynamo worker reads the engine's socket from inside the pod, and a picker can be set to listen.
      if (engine === "dynamo" || wire.listenPort) return PASS;
      return {
        ...fault,
        message: "The model server sends its cache events elsewhere, so none reaches the picker",
        evidence: [`${server.name} publishes to ${events.value.endpoint} (${events.from})`],
        cause: 'The picker dials each pod, and an engine listens only when its endpoint is "tcp://*:PORT"',
      };
    });
  },
};
