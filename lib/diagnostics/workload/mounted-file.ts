import { posix } from "node:path";
import type { Container, Pod } from "../../cluster/kube/objects.ts";
import type { ConfigMaps } from "./environment.ts";

/** The text of a container's file, if a ConfigMap that can be read supplies it. */
export function mountedFile(
  path: string,
  container: Container,
  pod: Pod["spec"],
  configMaps: ConfigMaps,
): string | undefined {
  const file = posix.resolve("/", String(container.workingDir ?? ""), path);
  const [mount] = (container.volumeMounts ?? [])
    .filter(({ mountPath = "" }) => `${file}/`.startsWith(posix.join(mountPath, "/")))
    .sort((a, b) => (b.mountPath ?? "").length - (a.mountPath ?? "").length);
  if (!mount?.mountPath) return undefined;
  const inVolume = posix.join(String(mount.subPath ?? ""), posix.relative(mount.mountPath, file));
  const volume = pod.volumes?.find(({ name }) => name === mount.name);
  const projected = [volume?.projected?.sources ?? []].flat().map((source) => source?.configMap);
  return [volume?.configMap, ...projected]
    .map((source) => {
      const key = Array.isArray(source?.items)
        ? source.items.find((item) => item?.path === inVolume)?.key
        : inVolume;
      return source?.name && key ? configMaps(source.name)?.[key] : undefined;
    })
    .find((text) => typeof text === "string");
}
