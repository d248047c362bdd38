// Plays kube-proxy and cluster DNS: each Service's address relays to its ready endpoints, and Pods know its names.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { scratch, succeed } from "./process.ts";

export class Services {
  hostsFile = join(scratch(), "hosts");
  #cluster;
  #hosts;
  #relays = new Map();

  constructor(cluster) {
    this.#cluster = cluster;
  }

  async sync() {
    const [services, slices] = await Promise.all([
      this.#cluster.api("GET", "/api/v1/services?fieldSelector=metadata.name!=kubernetes"),
      this.#cluster.api("GET", "/apis/discovery.k8s.io/v1/endpointslices"),
    ]);
    const addressed = services.items.filter(({ spec }) => spec.clusterIP && spec.clusterIP !== "None");
    for (const relay of this.#relays.values()) relay.next = [];
    for (const { metadata, spec } of addressed) {
      const own = slices.items.filter(
        ({ metadata: { namespace, labels } }) =>
          namespace === metadata.namespace && labels?.["kubernetes.io/service-name"] === metadata.name,
      );
      for (const { name, port } of spec.ports) {
        const relay =
          this.#relays.get(`${spec.clusterIP}:${port}`) ?? (await this.#open(spec.clusterIP, port));
        relay.next = own.flatMap((slice) => readyEndpoints(slice, name));
      }
    }
    for (const relay of this.#relays.values()) relay.endpoints = relay.next;

    const hosts = addressed.map(({ metadata: { name, namespace }, spec }) => {
      const names = ["", ".svc", ".svc.cluster.local"].map((suffix) => `${name}.${namespace}${suffix}`);
      return `${spec.clusterIP} ${names.join(" ")}\n`;
    });
    const text = `127.0.0.1 localhost\n${hosts.join("")}`;
    if (text !== this.#hosts) writeFileSync(this.hostsFile, text);
    this.#hosts = text;
  }

  stop() {
    for (const { server } of this.#relays.values()) server.close();
  }

  async #open(ip, port) {
    await succeed(["ip", "address", "replace", `${ip}/32`, "dev", "lo"]);
    const relay = { endpoints: [], turn: 0 };
    relay.server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
      const endpoint = relay.endpoints[relay.turn++ % relay.endpoints.length];
      if (!endpoint) return client.destroy();
      const pod = connect({ ...endpoint, allowHalfOpen: true, noDelay: true });
      client.on("error", () => pod.destroy()).pipe(pod);
      pod.on("error", () => client.destroy()).pipe(client);
    });
    await once(relay.server.listen(port, ip), "listening");
    this.#relays.set(`${ip}:${port}`, relay);
    return relay;
  }
}

function readyEndpoints({ endpoints, ports }, portName = "") {
  const port = ports?.find(({ name = "" }) => name === portName)?.port;
  const ready = endpoints?.filter(({ conditions }) => port && conditions.ready) ?? [];
  return ready.map(({ addresses: [host] }) => ({ host, port }));
}
