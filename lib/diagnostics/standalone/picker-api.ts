import type { z } from "zod";
import { CannotRun, messageOf } from "../../core/failure.ts";
import { readAtMost } from "../../core/streams.ts";
import { excerpt } from "../../core/words.ts";
import { POOLS_PATH, type ProxyReport, proxyReport } from "../../picker/report/proxy-report.ts";
import { API_PATHS, decisionList, decisionReport, pickerReport } from "../../picker/report/report.ts";
import { explainRequest, type RequestExplanation } from "../explain/request.ts";

const TIMEOUT_MS = 5000;
const MAX_ANSWER_BYTES = 64 * 2 ** 20;

/** The read-only API of a proxy, or of `serve`'s metrics port, with no cluster between. */
export class PickerApi {
  readonly url: string;

  /** Any path is dropped, since people have the clients' base URL at hand. */
  constructor(url: string) {
    this.url = new URL(url).origin;
  }

  async report(): Promise<ProxyReport> {
    const ofProxy = await this.#get(POOLS_PATH, proxyReport);
    if (ofProxy) return ofProxy;
    const report = (await this.#get(API_PATHS.state, pickerReport)) ?? this.#notAPicker();
    const models = [...new Set(report.endpoints.flatMap(({ model }) => model ?? []))];
    return { pools: [{ ...report, pool: report.pool || "default", models }], unidentified: [] };
  }

  async requests(limit: number): Promise<RequestExplanation[]> {
    const list =
      (await this.#get(`${API_PATHS.decisions}?limit=${limit}`, decisionList)) ?? this.#notAPicker();
    return list.decisions.map((decision) => explainRequest(decision, this.url));
  }

  async request(id: string): Promise<RequestExplanation | undefined> {
    const decision = await this.#get(`${API_PATHS.decisions}/${encodeURIComponent(id)}`, decisionReport);
    return decision && explainRequest(decision, this.url);
  }

  /** Undefined for a 404. */
  async #get<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
    const { status, body } = await this.#fetch(path).catch((error) => {
      throw new CannotRun(
        `cannot reach ${this.url} (${messageOf(error)}); check --url, and that the proxy runs`,
      );
    });
    if (status === 404) return undefined;
    const json = (await new Response(body).json().catch(() => undefined)) as {
      message?: string;
      error?: { message?: string };
    };
    if (status === 403)
      throw new CannotRun(
        `${this.url} refused: ${excerpt(String(json?.error?.message ?? json?.message ?? "HTTP 403"))}`,
      );
    return schema.safeParse(json).data ?? this.#notAPicker();
  }

  async #fetch(path: string): Promise<{ status: number; body: Buffer | undefined }> {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const { status, body } = await fetch(this.url + path, { signal, redirect: "manual", proxy: false });
    return { status, body: await readAtMost(body ?? [], MAX_ANSWER_BYTES) };
  }

  #notAPicker(): never {
    throw new CannotRun(
      `${this.url} is no picker; give the URL of "kubectl epp proxy", or of serve's metrics port`,
    );
  }
}
