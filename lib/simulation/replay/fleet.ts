import { DEFAULT_POD, type PodModel, slower } from "./engine-model.ts";

/** The pods of a pool of any size take each list's entries in turn. */
export interface FleetPattern {
  pods: readonly PodModel[];
  cacheTokens?: readonly number[];
  slowdowns?: readonly number[];
}

export function fleetOf({ pods, cacheTokens, slowdowns }: FleetPattern, size: number): PodModel[] {
  return Array.from({ length: size }, (_, index) => {
    const inTurn = <T>(list: readonly T[] = []): T | undefined => list[index % list.length];
    const pod = inTurn(pods) ?? DEFAULT_POD;
    return { ...slower(pod, inTurn(slowdowns) ?? 1), cacheTokens: inTurn(cacheTokens) ?? pod.cacheTokens };
  });
}

/** The size after which the pattern repeats. */
export function periodOf({ pods, cacheTokens, slowdowns }: FleetPattern): number {
  return pods.length * (cacheTokens?.length ?? 1) * (slowdowns?.length ?? 1);
}

/** Orders the pods so that any first few have each kind in about its share. */
export function interleaved(pods: readonly PodModel[]): PodModel[] {
  const kinds = [...Map.groupBy(pods, (pod) => pod).values()];
  const placed = kinds.flatMap((kind) =>
    kind.map((pod, index) => ({ pod, place: (index + 0.5) / kind.length })),
  );
  return placed.sort((a, b) => a.place - b.place).map(({ pod }) => pod);
}

export function sharesOf(fleet: readonly PodModel[]): (PodModel & { share: number })[] {
  const kinds = Map.groupBy(fleet, (pod) => JSON.stringify(pod)).values();
  return Array.from(kinds, (kind) => ({ share: kind.length / fleet.length, ...(kind[0] as PodModel) }));
}
