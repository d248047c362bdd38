import type { TrackedEndpoint } from "./endpoint.ts";
import { MetricsConnection, tlsFor } from "./metrics-connection.ts";

/** Reads one page from an endpoint's serving port. Rejects unless the status is 200. */
export type AskEngine = (
  endpoint: TrackedEndpoint,
  /** `clientKey` is sent if the picker has no API key of its own. */
  request: { path: string; signal: AbortSignal; clientKey?: string },
) => Promise<Buffer>;

interface EngineAccess {
  /** That of the metrics, which holds for the serving port if they are served there. */
  scheme?: string;
  insecureSkipVerify?: boolean | undefined;
  apiKey?: string;
}

export function engineAsker({ scheme, insecureSkipVerify, apiKey }: EngineAccess): AskEngine {
  return async (endpoint, { path, signal, clientKey }) => {
    const { ip, port, metricsPort, host, tls } = endpoint;
    signal.throwIfAborted();
    const isTls = tls || (port === metricsPort && scheme === "https");
    const connection = new MetricsConnection({
      ip,
      port,
      host,
      path,
      tls: isTls && tlsFor(endpoint, insecureSkipVerify),
      apiKey: apiKey ?? clientKey,
    });
    const hangUp = (): void => connection.drop(new Error("no answer in time"));
    signal.addEventListener("abort", hangUp);
    try {
      return await connection.read();
    } finally {
      signal.removeEventListener("abort", hangUp);
      hangUp();
    }
  };
}
