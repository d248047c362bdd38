// Plays a gateway's control plane: Envoy follows one HTTPRoute, and asks the picker of whichever pool it draws.
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pickerCluster, startEnvoy, typed } from "./envoy.ts";
import { scratch } from "./process.ts";

/** `sync` reads the route, its pools and their Services, and hands Envoy what they say. */
export async function startRouteGateway(cluster, namespace, route) {
  const folder = scratch();
  const get = (name) => cluster.get(name, "-n", namespace);
  const source = (file) => ({ path_config_source: { path: join(folder, file) } });
  let version = 0;
  // Envoy notices only a file that is moved into place.
  function publish(file, type, resources) {
    const typedResources = resources.map((resource) => ({
      "@type": `type.googleapis.com/envoy.config.${type}`,
      ...resource,
    }));
    writeFileSync(
      join(folder, "next"),
      JSON.stringify({ version_info: `${++version}`, resources: typedResources }),
    );
    renameSync(join(folder, "next"), join(folder, file));
  }

  async function sync() {
    const [{ backendRefs }] = (await get(`httproute/${route}`)).spec.rules;
    const pickers = [];
    for (const { name } of backendRefs) {
      const ref = (await get(`inferencepool/${name}`)).spec.endpointPickerRef;
      const { clusterIP } = (await get(`service/${ref.name}`)).spec;
      pickers.push({ ...pickerCluster([`${clusterIP}:${ref.port.number}`]), name });
    }
    const clusters = backendRefs.map(({ name, weight = 1 }) => ({
      name: "pods",
      weight,
      response_headers_to_add: [{ header: { key: "x-pool", value: name } }],
      typed_per_filter_config: {
        ext_proc: typed("filters.http.ext_proc.v3.ExtProcPerRoute", {
          overrides: { grpc_service: { envoy_grpc: { cluster_name: name } } },
        }),
      },
    }));
    const routes = [{ match: { prefix: "/" }, route: { weighted_clusters: { clusters }, timeout: "0s" } }];
    publish("clusters.json", "cluster.v3.Cluster", pickers);
    publish("routes.json", "route.v3.RouteConfiguration", [
      { name: "route", virtual_hosts: [{ name: "all", domains: ["*"], routes }] },
    ]);
  }

  await sync();
  const envoy = await startEnvoy("127.0.0.1:1", {
    adjust(config, http) {
      config.node = { id: "gateway", cluster: "gateway" };
      config.dynamic_resources = { cds_config: source("clusters.json") };
      http.route_config = undefined;
      http.rds = { route_config_name: "route", config_source: source("routes.json") };
    },
  });
  return { ...envoy, sync };
}
