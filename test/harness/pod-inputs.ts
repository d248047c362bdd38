// What a kubelet fetches for a container before it starts: its environment and its volumes' files.

import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseQuantity } from "../../lib/core/quantity.ts";
import { scratch } from "./process.ts";

function fieldOf(pod, ip, { fieldPath }) {
  if (fieldPath === "status.podIP") return ip;
  const [, path, key] = fieldPath.match(/^([^[]*)(?:\['(.*)'\])?$/);
  return [...path.split("."), ...(key ? [key] : [])].reduce((value, step) => value[step], pod);
}

const read = (cluster, pod, plural, name) =>
  cluster.api("GET", `/api/v1/namespaces/${pod.metadata.namespace}/${plural}/${name}`);

async function dataOf(cluster, pod, plural, { name, optional }) {
  try {
    const { data = {} } = await read(cluster, pod, plural, name);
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
    if (valueFrom?.resourceFieldRef) {
      const [bound, resource] = valueFrom.resourceFieldRef.resource.split(".");
      env[name] = String(parseQuantity(container.resources?.[bound]?.[resource] ?? 0));
      continue;
    }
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
  const absent = items?.find(({ key }) => !(key in data));
  if (absent && !optional) throw new Error(`${name} has no key ${absent.key}`);
  const present = items?.filter(({ key }) => key in data);
  return present ? Object.fromEntries(present.map(({ key, path }) => [path, data[key]])) : data;
}

function writeFiles(folder, files) {
  for (const entry of readdirSync(folder, { withFileTypes: true }))
    if (entry.isFile() && !(entry.name in files)) rmSync(join(folder, entry.name));
  for (const [name, content] of Object.entries(files)) {
    const file = join(folder, name);
    if (existsSync(file) && readFileSync(file, "utf8") === content) continue;
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(`${file}.new`, content);
    renameSync(`${file}.new`, file);
  }
}

const claimFolders = new Map();

/** A folder for each of a Pod's volumes, by name. A claim keeps its folder from Pod to Pod. */
export async function volumesOf(cluster, pod, ip) {
  const volumes = new Map();
  for (const volume of pod.spec.volumes ?? []) {
    const { name, emptyDir, hostPath, persistentVolumeClaim: claim } = volume;
    if (claim) {
      const { metadata } = await read(cluster, pod, "persistentvolumeclaims", claim.claimName);
      volumes.set(name, { folder: claimFolders.getOrInsertComputed(metadata.uid, scratch) });
    } else if (emptyDir || hostPath) {
      volumes.set(name, { folder: hostPath?.path ?? scratch() });
    } else {
      const files = await filesOf(cluster, pod, ip, volume);
      volumes.set(name, { folder: scratch(), readOnly: true });
      writeFiles(volumes.get(name).folder, files);
    }
  }
  return volumes;
}

/** Brings mounted Secrets up to date. */
export async function refreshSecrets(cluster, pod, volumes) {
  for (const volume of pod.spec.volumes?.filter(({ secret }) => secret) ?? []) {
    const files = await filesOf(cluster, pod, undefined, volume).catch(() => undefined);
    if (files) writeFiles(volumes.get(volume.name).folder, files);
  }
}
