import { expect, test } from "bun:test";
import { poolEndpoints } from "./pool-endpoints.ts";

const pool = (...ports) => ({ spec: { targetPorts: ports.map((number) => ({ number })) } });
const pod = (name, podIP, metadata = {}, ready = "True") => ({
  metadata: { name, ...metadata },
  status: { podIP, conditions: [{ type: "Ready", status: ready }] },
});

test("takes only pods that are Ready, have an address and are not leaving", () => {
  const pods = [
    pod("ready", "fd00::1"),
    pod("unready", "fd00::2", {}, "False"),
    pod("leaving", "fd00::3", { deletionTimestamp: "2026-01-01T00:00:00Z" }),
    pod("unplaced", undefined),
    { metadata: { name: "new" } },
  ];
  expect(poolEndpoints(pool(8000), pods, 9090)).toEqual([
    { name: "ready", podName: "ready", address: "[fd00::1]:8000", metricsPort: 9090 },
  ]);
});

test("each active port of a pod is an endpoint with its own metrics", () => {
  const annotations = { "inference.networking.k8s.io/active-ports": "8000, 8002" };
  expect(poolEndpoints(pool(8000, 8001, 8002), [pod("a", "127.0.0.2", { annotations })], 9090)).toEqual([
    { name: "a-rank-0", podName: "a", rank: 0, address: "127.0.0.2:8000" },
    { name: "a-rank-2", podName: "a", rank: 2, address: "127.0.0.2:8002" },
  ]);
});
