import { PORTS } from "../../cluster/api/names.ts";
import type { KubeClient } from "../../cluster/kube/client.ts";
import { ApiError, hasCode } from "../../cluster/kube/errors.ts";
import type { Pod } from "../../cluster/kube/objects.ts";
import { POD } from "../../cluster/kube/objects.ts";
import type { Read } from "../../core/read.ts";
import { API_PATHS, type PickerReport, pickerReport } from "../../picker/report/report.ts";
import { reasonOf } from "./cluster.ts";
import { found } from "./inventory.ts";
import { redact, redactLog } from "./redact.ts";
import type { PodRead } from "./snapshot.ts";

/** Higher limits reach slower pods and older log lines, but make doctor slower. */
const POD_TIMEOUT_MS = 4000;
const MAX_TIMEOUTS_IN_A_ROW = 16;
const LOG_LINES = 1000;

/** Reads from pods through the API server, and gives up on a route that only ever times out. */
export class PodReader {
  readonly #client: KubeClient;
  readonly #timeouts = new Map<string, number>();

  constructor(client: KubeClient) {
    this.#client = client.withTimeout(POD_TIMEOUT_MS);
  }

  log(pod: Pod, container: string, previous: boolean): Promise<Read<string>> {
    const options = { container, previous, tailLines: LOG_LINES, timestamps: true };
    return this.#attempt("get pods/log", async () =>
      found(redactLog(await this.#client.logs(pod.metadata, options))),
    );
  }

  async metrics(pod: Pod, port: number): Promise<PodRead<string>> {
    const page = await this.#get(pod, port, "/metrics");
    if (page.state !== "found") return page;
    // Histogram buckets and help are most of a page, and no check reads them.
    return { ...page, object: redact(page.object.replace(/^(#|[\w:]+_bucket\{).*\n?/gm, "")) };
  }

  async report(pod: Pod): Promise<PodRead<PickerReport>> {
    const page = await this.#get(pod, PORTS.metrics, API_PATHS.state);
    if (page.state !== "found") return page;
    const { data } = pickerReport.safeParse(await new Response(page.object).json().catch(() => undefined));
    return data
      ? { ...page, object: data }
      : { state: "failed", reason: "the picker's report is not understood" };
  }

  #get(pod: Pod, port: number, path: string): Promise<PodRead<string>> {
    return this.#attempt("get pods/proxy", async (): Promise<PodRead<string>> => {
      try {
        const { status, body } = await this.#client.proxyGet(POD, pod.metadata, port, path);
        if (status === 200) return { state: "found", object: body };
        return { state: "failed", reason: `port ${port} answered HTTP ${status} for ${path}` };
      } catch (error) {
        // Any other failure may lie in the API server's own way to the pod.
        if (!(hasCode(error, 502, 503) && error.message.includes("connection refused"))) throw error;
        return { state: "failed", reason: `port ${port} refused the connection` };
      }
    });
  }

  async #attempt<T>(
    action: string,
    read: () => Promise<T>,
  ): Promise<T | { state: "unreadable"; reason: string }> {
    const timedOut = { state: "unreadable", reason: `could not ${action}: no answer in time` } as const;
    const timeouts = (): number => this.#timeouts.get(action) ?? 0;
    if (timeouts() >= MAX_TIMEOUTS_IN_A_ROW) return timedOut;
    try {
      const result = await read();
      this.#timeouts.delete(action);
      return result;
    } catch (error) {
      const reason = reasonOf(error, action);
      if (error instanceof ApiError || !reason.includes("in time")) return { state: "unreadable", reason };
      this.#timeouts.set(action, timeouts() + 1);
      return timedOut;
    }
  }
}
