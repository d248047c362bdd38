// What a kubelet fetches for a container before it starts: its environment and its volumes' files.
import { join } from "node:path";

function fieldOf(pod, ip, { fieldPath }) {
  return fieldPath === "status.podIP" ? ip : fieldPath.split(".").reduce((value, key) => value[key], pod);
}

async function dataOf(cluster, pod, plural, { name, optional }) {
  try {
    const { data = {} } = await cluster.api(
      "GET",
      `/api/v1/namespaces/${pod.metadata.namespace}/${plural}/${name}`,
    );
    const decode = (value) => (plural === "secrets" ? Buffer.from(value, "base64").toString() : value);
    return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, decode(value)]));
  } catch (error) {
    if (optional && error.status === 404) return {};
    throw error;
  }
}

export function expand(text, env) {
  return text.replace(/\$\((\w+)\)/g, (reference, name) => env[name] ?? reference);
}

export async function environmentOf(cluster, pod, ip, container) {
  const env = { KUBERNETES_SERVICE_HOST: cluster.host, KUBERNETES_SERVICE_PORT: cluster.port };
  for (const { name, value = "", valueFrom } of container.env ?? []) {
    const reference = valueFrom?.secretKeyRef ?? valueFrom?.configMapKeyRef;
    if (!reference) {
      env[name] = valueFrom ? fieldOf(pod, ip, valueFrom.fieldRef) : expand(value, env);
      continue;
    }
    const data = await dataOf(cluster, pod, valueFrom.secretKeyRef ? "secrets" : "configmaps", reference);
    if (reference.key in data) env[name] = data[reference.key];
    else if (!reference.optional) throw new Error(`${reference.name} has no key ${reference.key}`);
  }
  return env;
}

async function filesOf(cluster, pod, ip, source) {
  const { configMap, secret, projected, downwardAPI, serviceAccountToken } = source;
  if (projected) {
    return Object.assign(
      {},
      ...(await Promise.all(projected.sources.map((part) => filesOf(cluster, pod, ip, part)))),
    );
  }
  if (downwardAPI) {
    return Object.fromEntries(
      downwardAPI.items.map(({ path, fieldRef }) => [path, fieldOf(pod, ip, fieldRef)]),
    );
  }
  if (serviceAccountToken) {
    const { namespace, name, uid } = pod.metadata;
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${pod.spec.serviceAccountName}/token`;
    const { status } = await cluster.api("POST", path, {
      spec: { boundObjectRef: { kind: "Pod", name, uid } },
    });
    return { [serviceAccountToken.path]: status.token };
  }
  if (!configMap && !secret)
    throw new Error(`this kind of volume is not supported: ${JSON.stringify(source)}`);
  const { items, secretName, name = secretName, optional } = configMap ?? secret;
  const data = await dataOf(cluster, pod, configMap ? "configmaps" : "secrets", { name, optional });
  return items ? Object.fromEntries(items.map(({ key, path }) => [path, data[key]])) : data;
}

export async function mountsOf(cluster, pod, ip, container) {
  const files = {};
  const writable = [];
  for (const { name, mountPath } of container.volumeMounts ?? []) {
    const volume = pod.spec.volumes.find((candidate) => candidate.name === name);
    if (volume.emptyDir) writable.push(mountPath);
    for (const [path, content] of Object.entries(
      volume.emptyDir ? {} : await filesOf(cluster, pod, ip, volume),
    )) {
      files[join(mountPath, path)] = content;
    }
  }
  return { files, writable };
}
