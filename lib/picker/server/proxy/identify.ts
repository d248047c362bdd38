// Asks a model server what it is.
import { z } from "zod";
import { splitAddress } from "../../../core/address.ts";
import { messageOf } from "../../../core/failure.ts";
import { ENGINES } from "../../engines/engines.ts";
import { LLAMA_CPP, LLAMA_CPP_SERIES } from "../../engines/llama-cpp.ts";
import { type Load, readLoad } from "../../engines/load.ts";
import type { EndpointSpec } from "../../pool/endpoint.ts";
import { MetricsConnection, ScrapeError } from "../../pool/metrics-connection.ts";
import type { ErrorInfo } from "../../report/report.ts";

const TIMEOUT_MS = 3000;
const SERIES = { vllm: ENGINES.vllm.series, sglang: ENGINES.sglang.series, [LLAMA_CPP]: LLAMA_CPP_SERIES };

type KnownEngine = keyof typeof SERIES;

const listedModel = z.looseObject({ id: z.string().max(512), parent: z.string().nullish() });
const modelsPage = z.object({ data: z.array(listedModel).min(1).max(10_000) });

/** An entry of `/v1/models`, with whatever else the engine says of it. An adapter has a parent. */
export type ListedModel = z.output<typeof listedModel>;

export interface SelfDescription {
  models: ListedModel[];
  /** Why it gave no list. It may then serve any name. */
  unlisted?: ErrorInfo;
  engine?: KnownEngine;
  blockSize?: number;
  /** Undefined if its metrics did not answer at all. */
  hasMetrics?: boolean;
}

/** Resolves to the trouble if the server is not up. */
export async function identify(
  spec: EndpointSpec,
  apiKey: string | undefined,
): Promise<SelfDescription | ErrorInfo> {
  const [list, page] = await Promise.all([
    get(spec, "/v1/models", undefined, apiKey),
    get(spec, "/metrics", spec.metricsPort, apiKey),
  ]);
  // Engines answer 503 while they load. Only a 4xx is an answer that will last.
  if (list instanceof Error && !/^HTTP 40[1345]/.test(list.message))
    return { reason: "unreachable", message: list.message };

  const [engine, load] = page instanceof Error ? [] : loadOn(page);
  const models = list instanceof Error ? undefined : await modelsOn(list);
  const owner = Object.keys(SERIES).find((name) => name === models?.[0]?.owned_by) as KnownEngine | undefined;
  return {
    models: models ?? (load?.model ? [{ id: load.model, object: "model" }] : []),
    unlisted: models ? undefined : whyUnlisted(list, apiKey),
    engine: engine ?? owner,
    blockSize: load?.blockSize,
    hasMetrics: page instanceof Error ? (page instanceof ScrapeError ? false : undefined) : true,
  };
}

async function modelsOn(list: Buffer): Promise<ListedModel[] | undefined> {
  return modelsPage.safeParse(await new Response(list).json().catch(() => undefined)).data?.data;
}

function loadOn(page: Buffer): [KnownEngine, Load] | [] {
  for (const [engine, series] of Object.entries(SERIES)) {
    const load = readLoad(page, series);
    if ((load.running ?? load.waiting) !== undefined) return [engine as KnownEngine, load];
  }
  return [];
}

function whyUnlisted(list: Buffer | Error, apiKey: string | undefined): ErrorInfo {
  if (!(list instanceof Error)) return { reason: "no-list", message: "/v1/models names no model" };
  if (!/^HTTP 40[13]/.test(list.message))
    return { reason: "no-list", message: `/v1/models: ${list.message}` };
  const why = apiKey ? "refuses the key in EPP_ENGINE_API_KEY" : "wants an API key";
  return { reason: "unauthorized", message: `/v1/models ${why} (${list.message})` };
}

async function get(
  { address, host, tls }: EndpointSpec,
  path: string,
  otherPort: number | undefined,
  apiKey: string | undefined,
): Promise<Buffer | Error> {
  const { ip = "", port: own = 0 } = splitAddress(address) ?? {};
  const port = otherPort ?? own;
  const verification = tls && port === own ? { rejectUnauthorized: true } : false;
  const connection = new MetricsConnection({ ip, port, path, host, apiKey, tls: verification });
  using _ = setTimeout(() => connection.drop(new Error("no answer in time")), TIMEOUT_MS);
  try {
    return await connection.read();
  } catch (error) {
    return error instanceof Error ? error : new Error(messageOf(error));
  } finally {
    connection.drop(new Error("done"));
  }
}
