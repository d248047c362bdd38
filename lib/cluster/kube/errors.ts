import { CannotRun, Failure } from "../../core/failure.ts";
import { crdNameOf, type Kind } from "./objects.ts";

/** The body of a refusal, and of a watch's ERROR event. */
export interface ApiStatus {
  code: number;
  message?: string;
  details?: { name?: string; kind?: string; causes?: { reason?: string }[] };
}

/** An error status from the API server. */
export class ApiError extends Failure {
  readonly code: number;
  /** The server does not know the kind at all, as opposed to one object of it. */
  readonly kindMissing: boolean;
  /** Machine-readable reasons, such as NamespaceTerminating. */
  readonly causes: readonly (string | undefined)[];
  readonly exitCode: 1 | 2;

  constructor(kind: Kind, { code: reported, message = `HTTP ${reported}`, details }: ApiStatus) {
    // An apply with an unknown or mistyped field is the caller's mistake, though the server reports it as its own.
    const code =
      reported === 500 && message.startsWith("failed to create typed patch object") ? 400 : reported;
    const kindMissing = code === 404 && !details?.name;
    super(kindMissing ? missingKindMessage(kind) : withNextStep(code, message));
    this.code = code;
    this.kindMissing = kindMissing;
    this.causes = details?.causes?.map(({ reason }) => reason) ?? [];
    this.exitCode = !kindMissing && [400, 404, 409, 422].includes(code) ? 1 : 2;
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

export function missingKindMessage(kind: Kind): string {
  if (!kind.installAdvice)
    return `the server does not serve ${kind.plural}; check that the context points at a Kubernetes API`;
  return `the cluster has no ${kind.kind} CRD (${crdNameOf(kind)}); ${kind.installAdvice}`;
}

function withNextStep(code: number, message: string): string {
  if (code === 401)
    return "the cluster rejected these credentials; log in again, or choose another --context";
  if (code === 403 && / cannot |RBAC/.test(message)) {
    return `${message.replace(/\s+/g, " ")}; ask a cluster administrator for that permission, or choose another --context`;
  }
  return code >= 500 ? `the API server failed: ${message}; try again` : message;
}

/** The error for a request that got no response: a timeout, or a proxy, TLS or connection failure. */
export function unreachable(server: string, error: NodeJS.ErrnoException): CannotRun {
  const code = String(error.code ?? error.name);
  const at = `the cluster at ${new URL(server).origin}`;
  if (error.name === "TimeoutError") {
    return new CannotRun(`${at} did not answer in time; check the network, or raise --request-timeout`);
  }
  if (code === "ERR_PROXY_TUNNEL")
    return new CannotRun(
      `the proxy would not connect to ${at}; check proxy-url in the kubeconfig, or HTTPS_PROXY`,
    );
  return /CERT|TLS|SSL|SIGNATURE/.test(code)
    ? new CannotRun(`cannot trust ${at} (${code}); check certificate-authority in the kubeconfig`)
    : new CannotRun(`cannot reach ${at} (${code}); check that it is running, or choose another --context`);
}
