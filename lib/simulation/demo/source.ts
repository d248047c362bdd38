import { PICKER_CONTAINER } from "../../cluster/api/names.ts";
import { type KubeEvent, keyOf, type Pod } from "../../cluster/kube/objects.ts";
import { CannotRun } from "../../core/failure.ts";
import type { RecentDecisions } from "../../diagnostics/explain/ask.ts";
import { explainRequest } from "../../diagnostics/explain/request.ts";
import { found, type Inventory, inventoryOf, itemsOf } from "../../diagnostics/snapshot/inventory.ts";
import { ALL_KINDS } from "../../diagnostics/snapshot/kinds.ts";
import { noObservations, type Observations, pageKey } from "../../diagnostics/snapshot/observations.ts";
import { factsOfSecret } from "../../diagnostics/snapshot/secret-facts.ts";
import type { PickerSnapshot } from "../../diagnostics/snapshot/snapshot.ts";
import type { ContainerLog, DataSource, InjectableFault } from "../../ui/tui/view-state.ts";
import type { Faults } from "../simulator/pod.ts";
import type { LivePool, PickerRun } from "./live-pool.ts";
import { DEMO, type DemoInstallation, demoPod, installation } from "./objects.ts";

/** The TUI's view of the simulated pool. The objects are made up; all that the picker and the pods say is real. */
export class DemoSource implements DataSource {
  readonly context = "demo";
  readonly connection = [];
  readonly faults: readonly InjectableFault[];
  readonly #pool: LivePool;
  readonly #installation: DemoInstallation;
  #built: { run: PickerRun; namespace: string | undefined; inventory: Inventory } | undefined;

  constructor(pool: LivePool) {
    this.#pool = pool;
    this.#installation = installation(
      pool.pods.map(({ name }) => name),
      new Date(),
    );
    // A fault reaches doctor only through its effects.
    this.faults = [
      fault("T", "tokenizer 401", (active) => {
        pool.hub.refusing = active;
        pool.restartPicker();
      }),
      podFault("P", "slow pod", pool, { slowdown: 40, metricsDelayMs: 8000 }),
      podFault("F", "failing pod", pool, { status: 500 }),
      podFault("E", "lost events", pool, { dropEvents: true }),
    ];
  }

  async inventory(namespace: string | undefined): Promise<Inventory> {
    const { run } = this.#pool;
    if (this.#built?.run !== run || this.#built.namespace !== namespace) {
      const objects =
        (namespace ?? DEMO.namespace) === DEMO.namespace
          ? [...this.#installation.objects, this.#pickerPod()]
          : [];
      this.#built = { run, namespace, inventory: inventoryOf("cluster", ALL_KINDS, objects) };
    }
    return this.#built.inventory;
  }

  async observe({ serverPods, scrapePort }: PickerSnapshot): Promise<Observations> {
    const observations = { ...noObservations(), ...(await this.pulse()) };
    const metadata = { namespace: DEMO.namespace, name: DEMO.secret };
    const secret = { apiVersion: "v1", kind: "Secret", metadata, stringData: { token: "hf_demo" } };
    observations.secrets[keyOf(metadata)] = found(factsOfSecret(secret));
    // Doctor samples one pod of each workload. A slow one would hold up the screen.
    const sampled = this.#pool.pods.find(({ faults }) => faults.metricsDelayMs === 0);
    const pod = itemsOf(serverPods).find(({ pod }) => pod.metadata.name === sampled?.name)?.pod;
    if (!pod || !sampled) return observations;
    const page = await (await fetch(`http://${sampled.address}/metrics`, { proxy: false })).text();
    observations.pages[pageKey(pod, scrapePort)] = { state: "found", object: page };
    return observations;
  }

  async pulse(): Promise<Pick<Observations, "reports">> {
    return {
      reports: {
        [keyOf(this.#pickerPod().metadata)]: { state: "found", object: this.#pool.run.picker.report() },
      },
    };
  }

  async decisions(): Promise<RecentDecisions> {
    const { name } = this.#pickerPod().metadata;
    const requests = this.#pool.run.picker
      .decisions({ limit: 100 })
      .map((decision) => explainRequest(decision, name));
    return { requests, unanswered: [] };
  }

  async events(): Promise<KubeEvent[]> {
    throw new CannotRun("the demo has no Kubernetes to write any");
  }

  async logs(): Promise<ContainerLog[]> {
    return [
      {
        pod: this.#pickerPod().metadata.name,
        container: PICKER_CONTAINER,
        text: this.#pool.run.log.join("\n"),
      },
    ];
  }

  async namespaces(): Promise<string[]> {
    return [DEMO.namespace];
  }

  #pickerPod(): Pod {
    const { picker } = this.#installation;
    const { number, startedAt } = this.#pool.run;
    return demoPod(picker, `${picker.metadata.name}-${number}`, startedAt);
  }
}

function fault(key: string, name: string, apply: (active: boolean) => unknown): InjectableFault {
  const self: InjectableFault = {
    key,
    name,
    active: false,
    toggle() {
      self.active = !self.active;
      apply(self.active);
    },
  };
  return self;
}

/** A fault that is injected into the busiest pod, where it is most visible. */
function podFault(key: string, name: string, pool: LivePool, faults: Partial<Faults>): InjectableFault {
  let restore = (): void => {};
  return fault(key, name, (active) => {
    if (!active) return restore();
    const pod = pool.busiestPod();
    const before = Object.entries(pod.faults).filter(([each]) => each in faults);
    Object.assign(pod.faults, faults);
    restore = () => Object.assign(pod.faults, Object.fromEntries(before));
  });
}
