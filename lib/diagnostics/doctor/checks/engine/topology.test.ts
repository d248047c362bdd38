import { cases } from "../../../../../test/harness/cases.ts";
import { dropFlag, silenceEvents } from "../../../../../test/harness/scene-engines.ts";
import {
  addWorkload,
  all,
  events,
  flags,
  SPLIT,
  TRANSFER,
  variable,
} from "../../../../../test/harness/scene-steps.ts";
import { ENGINE_CHECKS } from "./checks.ts";

const FILES = { source: "files" };
const [SGLANG, DYNAMO] = [{ engine: "sglang" }, { engine: "dynamo" }];
const F5 = { vendor: "f5" };

cases(
  ENGINE_CHECKS.filter(({ code }) => code >= "EPP420"),
  [
    [
      "EPP465",
      "the engines' own example, with a second rank",
      {
        healthy: events({ endpoint: "tcp://*:20080", replay_endpoint: "tcp://*:20081" }),
        broken: flags("--data-parallel-size=8", "--data-parallel-size-local=2"),
        says: ["each takes 2 in a row", /replay_endpoint\W+tcp\W+20180/],
      },
    ],
    [
      "EPP420",
      "the selector catches the frontend",
      {
        given: DYNAMO,
        healthy: ({ workload }) =>
          Object.assign(workload.spec.template.metadata.labels, {
            "nvidia.com/dynamo-component-type": "decode",
          }),
        broken: (scene) =>
          addWorkload(scene, "frontend", {}, ({ command }) => command.splice(2, 1, "dynamo.frontend")),
        says: '{"nvidia.com/dynamo-component-type":"decode"}',
      },
    ],
    [
      "EPP421",
      "no frontend",
      {
        given: DYNAMO,
        broken: ({ workload }) => workload.spec.template.spec.containers.pop(),
        says: "--router-mode direct",
      },
    ],
    [
      "EPP421",
      "a frontend that routes by itself",
      {
        given: DYNAMO,
        broken: ({ workload }) => workload.spec.template.spec.containers[1].args.push("--router-mode=kv"),
        says: "/containers/1/args/-",
      },
    ],
    [
      "EPP422",
      "the default event plane",
      {
        given: DYNAMO,
        broken: all(variable("DYN_EVENT_PLANE"), (scene) => silenceEvents(scene, "connected")),
        says: "DYN_EVENT_PLANE=nats",
      },
    ],
    [
      "EPP423",
      "another NATS",
      {
        given: { ...DYNAMO, ...FILES },
        healthy: variable("NATS_SERVER", "nats://nats.dynamo-system.svc.cluster.local"),
        broken: variable("NATS_SERVER", "nats://nats:4222"),
        says: "nats.llm:4222",
        // The frontend beside the worker still names the first server.
        leaves: ["EPP444"],
      },
    ],
    [
      "EPP424",
      "discovery through etcd",
      {
        given: { ...DYNAMO, ...F5 },
        broken: variable("DYN_DISCOVERY_BACKEND", "etcd"),
        says: "DYN_DISCOVERY_BACKEND=kubernetes",
      },
    ],
    [
      "EPP425",
      "per-endpoint subjects",
      {
        given: { ...DYNAMO, ...F5 },
        healthy: ({ server, logs }) => {
          server.image = server.image.replace("1.3.0", "1.5.1");
          logs.epp = "first message received";
        },
        broken: ({ logs }) => Object.assign(logs, { epp: "" }),
        says: "component.backend.endpoint.generate.kv-events",
      },
    ],
    [
      "EPP430",
      "no prefill pod",
      {
        ...SPLIT,
        broken: (scene) => scene.remove(scene.prefill.workload, scene.prefill.pod),
        severity: "warning",
        says: "no prefill pod",
      },
    ],
    [
      "EPP430",
      "no decode pod",
      {
        ...SPLIT,
        broken: ({ workload }) =>
          Object.assign(workload.spec.template.metadata.labels, { "llm-d.ai/role": "prefill" }),
        says: "no decode pod",
      },
    ],
    [
      "EPP431",
      "a prefill server in an aggregated pool",
      { given: SGLANG, broken: flags("--disaggregation-mode=prefill"), says: '"mode":"disaggregated"' },
    ],
    [
      "EPP432",
      "a producer without its label",
      {
        ...SPLIT,
        broken: ({ prefill }) => {
          prefill.container.args.push('--kv-transfer-config={"kv_role":"kv_producer"}');
          delete prefill.pod.metadata.labels["llm-d.ai/role"];
        },
        says: 'llm-d.ai~1role","value":"prefill"',
      },
    ],
    [
      "EPP433",
      "no connector",
      { ...SPLIT, broken: ({ server }) => dropFlag(server, TRANSFER[0]), says: "NixlConnector" },
    ],
    [
      "EPP433",
      "no routing sidecar",
      {
        ...SPLIT,
        broken: all(flags("--port=8000"), ({ workload }) => workload.spec.template.spec.initContainers.pop()),
        says: "no routing sidecar",
      },
    ],
  ],
);
