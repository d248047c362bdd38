// What only a picker with no cluster needs: in a cluster, other checks find these from its objects.
import type { ProxyReport } from "../../../../picker/report/proxy-report.ts";
import type { PickerReport } from "../../../../picker/report/report.ts";
import { type Check, type Fault, PASS, SKIP, unknown } from "../../check.ts";
import { byHand } from "../../shell.ts";
import { firstFew } from "../signals.ts";

const DOWN = {
  effect: "Some endpoints have never answered, so they get no requests",
  advice:
    "check the address and that the server has finished starting; for a private CA, set NODE_EXTRA_CA_CERTS",
};

const UNIDENTIFIED: Record<string, typeof DOWN> = {
  unresolved: {
    effect: "Some endpoints' names do not resolve, so they get no requests",
    advice: "correct the name",
  },
  unauthorized: {
    effect:
      "Some endpoints want an API key for their list of models, so the proxy does not know all their names",
    advice: "start the proxy with the engines' key in EPP_ENGINE_API_KEY",
  },
  "no-list": {
    effect: "Some endpoints list no models, so they get every request that no other pool knows",
    advice: "check that the address is that of an OpenAI-compatible server",
  },
};

export const endpointsIdentified: Check<ProxyReport> = {
  code: "EPP880",
  severity: "warning",
  claim: "Every endpoint has told the proxy which models it serves",
  explanation:
    "The proxy asks each endpoint for /v1/models, and sends it requests only once it has answered. A name may not resolve, a server may be down or still loading, and a certificate or an API key may be refused. It is an error when no endpoint can take requests. Only doctor --url checks this.",
  run({ pools, unidentified }) {
    const severity = pools.some(({ endpoints }) => endpoints.length > 0) ? "warning" : "error";
    if (severity === "error" && unidentified.length === 0) {
      const fix = [byHand("name model servers in --endpoints or its file, or make the pool's pods ready")];
      return {
        severity,
        message: "There is no endpoint, so every request fails",
        evidence: ["the list is empty"],
        fix,
      };
    }
    const byCause = Map.groupBy(unidentified, ({ trouble }) => UNIDENTIFIED[trouble.reason] ?? DOWN);
    return [...byCause].map(
      ([{ effect, advice }, alike]): Fault => ({
        severity,
        message: effect,
        evidence: firstFew(alike.map(({ name, trouble }) => `${name}: ${trouble.message}`)),
        fix: [byHand(advice)],
      }),
    );
  },
};

export const tokenizerLoaded: Check<PickerReport> = {
  code: "EPP881",
  severity: "warning",
  claim: "The pool's tokenizer has loaded",
  explanation:
    "Without its tokenizer, a pool compares prompts as text and cannot use cache events. It keeps serving. The usual causes are a gated repository with no token, a served name that is no repository, and no way to the Hub. Only doctor --url checks this; in a cluster, the codes from EPP301 say more.",
  run({ tokenizer: { state, trouble, name } }) {
    if (state === "off") return SKIP;
    if (state === "ready") return PASS;
    if (!trouble)
      return unknown(`the tokenizer is still ${state === "waiting" ? "waiting for a model's name" : state}`);
    return {
      message: "The tokenizer did not load, so prompts are compared as text",
      evidence: [`${name}: ${trouble.message.split("; ")[0]}`],
      fix: [
        byHand(
          /token$|gated/.test(trouble.reason)
            ? "start it with HF_TOKEN set to a token that may read the model, or with --tokenizer-path FOLDER"
            : "start it with --tokenizer REPOSITORY or --tokenizer-path FOLDER; proxy --text-only needs neither",
        ),
      ],
    };
  },
};
