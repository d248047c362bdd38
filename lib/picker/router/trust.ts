// What a request may say about its own routing. A gateway passes on whatever its client sent.
import type { Trustable } from "../../cluster/api/choices.ts";
import type { JsonObject } from "../../core/json.ts";
import type { Logger } from "../../core/log.ts";
import { CONTROL_HEADERS } from "../control-headers.ts";
import type { Refusal } from "../pick.ts";

/** Every transport removes a client's own copies of these before the request goes on. */
export const ROUTING_HEADERS: readonly string[] = [
  ...CONTROL_HEADERS.objective,
  ...CONTROL_HEADERS.fairnessId,
  ...CONTROL_HEADERS.modelRewrite,
  "x-gateway-destination-endpoint-subset",
  "x-gateway-destination-endpoint-served",
  // llm-d's sidecar.
  "x-prefiller-host-port",
  "x-encoder-hosts-ports",
  "x-data-parallel-host-port",
  "x-kv-cache-source-host-port",
  // Dynamo's frontend, and the older names that it still takes.
  "x-dynamo-worker-instance-id",
  "x-dynamo-prefill-instance-id",
  "x-dynamo-dp-rank",
  "x-dynamo-prefill-dp-rank",
  "x-dynamo-routing-mode",
  "x-worker-instance-id",
  "x-prefill-instance-id",
  "x-dp-rank",
  "x-prefill-dp-rank",
  // vLLM's and SGLang's, which names a rank inside a pod.
  "x-data-parallel-rank",
  // SGLang's, for the fields of the same names.
  "x-override-bootstrap-host",
  "x-override-bootstrap-port",
  "x-override-bootstrap-room",
  "x-override-routed-dp-rank",
  "x-override-disagg-prefill-dp-rank",
  // SGLang's, which names a peer to take the cache from.
  "x-sgl-supernode-peer",
  // SGLang's. One would forge the times that the picker reads, and one would hide a body's fields from it.
  "x-override-pd-prefill-received-ts",
  "x-body-compressed",
];

/** The shim sets this, since the proxy behind it forwards the client's body whatever the picker answers. */
export const FIXED_BODY_HEADER = "x-epp-fixed-body";

/** Fields of the body that make vLLM or SGLang connect to an address of the sender's choosing. */
const TRANSFER_FIELDS = ["kv_transfer_params", "ec_transfer_params", "bootstrap_host"];

/** Obeys what the operator trusts, and says once how to have the rest obeyed. */
export class TrustPolicy {
  readonly #trusted: readonly Trustable[];
  readonly #logger: Logger;
  readonly #reported = new Set<Trustable>();

  constructor(trusted: readonly Trustable[], logger: Logger) {
    this.#trusted = trusted;
    this.#logger = logger;
  }

  /** The model that a header asks for in place of the body's, which a gateway may have authorized. */
  modelRewrite(model: string | undefined): string | undefined {
    return model && this.#allows("model-rewrite", "model-rewrite header") ? model : undefined;
  }

  /** The top-level fields to set to null. */
  untrustedFields(body: JsonObject | undefined): string[] {
    return TRANSFER_FIELDS.filter(
      (name) => (body?.[name] ?? null) !== null && !this.#allows("kv-transfer", name),
    );
  }

  /** Fields that cannot be removed must not reach an engine either. */
  refusal(body: JsonObject | undefined, headers: Readonly<Record<string, unknown>>): Refusal | undefined {
    const [field] = FIXED_BODY_HEADER in headers ? this.untrustedFields(body) : [];
    return field
      ? { status: 400, code: "BadRequest", message: `the field "${field}" is not allowed; remove it` }
      : undefined;
  }

  #allows(kind: Trustable, what: string): boolean {
    if (this.#trusted.includes(kind)) return true;
    if (!this.#reported.has(kind)) {
      const remedy = `if clients cannot set it, pass --trust ${kind} or set EPP_TRUST=${kind}`;
      this.#logger.warn({}, `a request's ${what} was not passed on; ${remedy}`);
    }
    this.#reported.add(kind);
    return false;
  }
}
