import { F5EPP_KIND, INFERENCE_POOL } from "../../cluster/api/kinds.ts";
import { POLICY_KINDS } from "../../cluster/api/objectives.ts";
import type { KubeClient, ListScope } from "../../cluster/kube/client.ts";
import { hasCode } from "../../cluster/kube/errors.ts";
import {
  CONFIG_MAP,
  type Kind,
  type KubeObject,
  labelSelector,
  POD,
  SERVICE,
} from "../../cluster/kube/objects.ts";
import { HTTP_ROUTE } from "../snapshot/kinds.ts";
import { choosePool, type OldPicker, oldPickerIn, PICKER_WORKLOADS, pickerWorkload } from "./old-picker.ts";

/** Reads a running picker. Whatever it may not read, and can do without, goes to `warn`. */
export async function readOldPicker(
  client: KubeClient,
  poolName: string | undefined,
  warn: (message: string) => void,
): Promise<OldPicker> {
  const namespace = client.defaultNamespace;
  const list = async (kind: Kind, scope: ListScope = { namespace }): Promise<KubeObject[]> =>
    (await client.list(kind, scope)).items;
  const optional = (kind: Kind, scope?: ListScope): Promise<KubeObject[] | undefined> =>
    list(kind, scope).catch((error) => {
      if (hasCode(error, 404)) return [];
      if (!hasCode(error, 403)) throw error;
      warn(
        `may not list ${kind.plural} in ${scope && !scope.namespace ? "other namespaces" : `namespace ${namespace}`}, so the plan leaves them out`,
      );
      return undefined;
    });

  const objects = (
    await Promise.all([
      ...[INFERENCE_POOL, SERVICE, ...PICKER_WORKLOADS].map((kind) => list(kind)),
      ...[F5EPP_KIND, ...POLICY_KINDS].map((kind) => optional(kind)),
      optional(HTTP_ROUTE, {}).then((routes) => routes ?? optional(HTTP_ROUTE)),
    ])
  ).flatMap((items) => items ?? []);
  const pool = choosePool(objects, poolName);
  const { volumes = [] } = pickerWorkload(objects, pool).spec.template.spec ?? {};
  const [pods = [], ...configMaps] = await Promise.all([
    optional(POD, { namespace, labelSelector: labelSelector(pool.spec.selector.matchLabels) }),
    ...volumes.flatMap(({ configMap }) =>
      configMap?.name ? client.find(CONFIG_MAP, { namespace, name: configMap.name }) : [],
    ),
  ]);
  return oldPickerIn([...objects, ...pods, ...configMaps.filter((found) => found !== undefined)], pool);
}
