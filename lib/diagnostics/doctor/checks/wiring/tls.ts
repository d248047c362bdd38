import { pickerName } from "../../../../cluster/api/names.ts";
import { type Deployment, keyOf } from "../../../../cluster/kube/objects.ts";
import { count } from "../../../../core/words.ts";
import { CONNECTION_FLAGS } from "../../../../picker/server/shim/connection.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import { pickerContainer } from "../../../snapshot/picker-pods.ts";
import { nginxWords } from "../../../snapshot/platform.ts";
import type { PickerSnapshot, ServingSnapshot } from "../../../snapshot/snapshot.ts";
import {
  type Check,
  type Fault,
  PASS,
  type ServingCheck,
  SKIP,
  specPath,
  unknown,
  type Verdict,
} from "../../check.ts";
import { flagValue } from "../../flags.ts";
import { byHand, helm, patch, type Shell, sh } from "../../shell.ts";
import { controllerOfClass, whenBehind } from "./gateways.ts";
import { requestsSeen, runningPickers, total } from "./traffic.ts";

const VALUES = "nginxGateway.gwAPIInferenceExtension";
const EXTENSION_FLAG = "--gateway-api-inference-extension";
const CHART = "oci://ghcr.io/nginx/charts/nginx-gateway-fabric";
const WHICH_PICKER = "the files do not tell whether the picker is F5's, which takes only plaintext";

interface Nginx {
  controller: Deployment;
  isOn(flag: string): boolean | undefined;
}

function whenBehindNginx<S extends ServingSnapshot>(
  run: (nginx: Nginx, snapshot: S) => Verdict,
): (snapshot: S) => Verdict {
  return whenBehind<S>(["nginx"], ([hop], snapshot) => {
    const { nginxControllers } = snapshot;
    const className = objectOf(hop?.parents[0]?.gateway)?.spec?.gatewayClassName;
    const controller = itemsOf(nginxControllers).find(
      (each) => flagValue(nginxWords(each) ?? [], "--gatewayclass") === className,
    );
    if (!controller)
      return unknown(
        nginxControllers.state === "unreadable"
          ? nginxControllers
          : `no Deployment runs NGINX Gateway Fabric for class ${className}`,
      );
    const isOn = (flag: string): boolean | undefined => {
      const value = flagValue(nginxWords(controller) ?? [], flag);
      return value === undefined ? undefined : !/^(false|f|0)$/i.test(value);
    };
    return run({ controller, isOn }, snapshot);
  });
}

/** Pinned to the installed chart, so that changing a value does not also upgrade the gateway. */
function setValue({ metadata }: Deployment, value: string, flag: string): Shell[] {
  const release = metadata.annotations?.["meta.helm.sh/release-name"];
  const version = metadata.labels?.["helm.sh/chart"]?.match(/-(\d+\.\d+\.\d+.*)$/)?.[1];
  if (!release || !version)
    return [byHand(`Set the Helm value ${VALUES}.${value}, or give its controller ${flag}.`)];
  return [
    byHand("This restarts NGINX Gateway Fabric, and applies to every Gateway and pool that it serves:"),
    sh`${helm(metadata.namespace)} upgrade ${release} ${CHART} --version ${version} --reuse-values --set ${`${VALUES}.${value}`}`,
  ];
}

function presentsOwnCertificate({ deployment }: PickerSnapshot): boolean {
  const args = pickerContainer(objectOf(deployment)?.spec.template.spec)?.args ?? [];
  return flagValue(args, "--cert-path") !== undefined;
}

export const nginxExtensionOn: ServingCheck = {
  code: "EPP230",
  severity: "error",
  claim: "NGINX Gateway Fabric has the Inference Extension on",
  explanation: `NGINX Gateway Fabric ignores InferencePools unless the Helm value ${VALUES}.enable is true. doctor reads the flags of the controller that serves the Gateway's class.`,
  run: whenBehindNginx(({ controller, isOn }) => {
    if (isOn(EXTENSION_FLAG)) return PASS;
    return {
      object: controller,
      message: "NGINX Gateway Fabric has the Inference Extension off, so routes to the pool fail",
      evidence: [`Deployment ${keyOf(controller.metadata)} runs without ${EXTENSION_FLAG}`],
      fix: setValue(controller, "enable=true", EXTENSION_FLAG),
    };
  }),
};

export const nginxTlsFits: Check = {
  code: "EPP231",
  severity: "error",
  claim: "NGINX Gateway Fabric's TLS settings fit the picker",
  explanation: `NGINX Gateway Fabric dials pickers over TLS by default. F5's picker takes only plaintext, so it needs ${VALUES}.endpointPicker.disableTLS=true. kubectl-epp's takes both, but with its self-signed certificate skipVerify must stay true.`,
  run: whenBehindNginx(({ controller, isOn }, snapshot) => {
    const { disableTLS, skipVerify } = CONNECTION_FLAGS;
    const name = `Deployment ${keyOf(controller.metadata)}`;
    // The chart passes the TLS values on only while the extension is on.
    if (!isOn(EXTENSION_FLAG)) return SKIP;
    if (isOn(disableTLS)) return PASS;
    if (snapshot.vendor === "f5") {
      return {
        object: controller,
        message: "NGINX dials the picker over TLS, which F5's picker does not speak",
        consequence: "Every request gets 500 under FailClose, and round robin under FailOpen.",
        evidence: [`${name} runs without ${disableTLS}`],
        fix: setValue(controller, "endpointPicker.disableTLS=true", disableTLS),
      };
    }
    if (isOn(skipVerify) !== false || presentsOwnCertificate(snapshot))
      return snapshot.vendor === "unknown" ? unknown(WHICH_PICKER) : PASS;
    return {
      object: controller,
      severity: "warning",
      message: "NGINX is set to verify the picker's certificate, which is self-signed",
      consequence:
        "Some releases lose this setting on its way to the sidecar; in one that honours it, every pick fails.",
      evidence: [`${name} runs with ${skipVerify}=false`],
      fix: setValue(controller, "endpointPicker.skipVerify=true", `${skipVerify}=true`),
    };
  }),
};

export const kgatewayTlsFits: Check = {
  code: "EPP232",
  severity: "warning",
  claim: "kgateway can connect to the picker",
  explanation:
    "kgateway 2.0 dials pickers over TLS, with no switch for it, and F5's picker takes only plaintext: requests are reset while every pod is ready. kubectl-epp's picker takes both. A picker that has counted requests passes.",
  run: whenBehind(["kgateway"], ([hop], snapshot) => {
    if (snapshot.vendor === "unknown") return unknown(WHICH_PICKER);
    if (snapshot.vendor !== "f5" || requestsSeen(snapshot)) return PASS;
    const [parent] = hop?.parents ?? [];
    return {
      object: objectOf(parent?.gateway),
      message: "kgateway dials the picker over TLS, which F5's picker does not speak",
      evidence: [
        `the Gateway's class is ${(parent && controllerOfClass(parent)) || "kgateway"}, and the picker is not seen to get requests`,
      ],
      inferred: true,
      fix: [byHand("Route this pool through BNK's gateway, or another that can dial pickers in plaintext.")],
    };
  }),
};

export const handshakesSucceed: Check = {
  code: "EPP234",
  severity: "warning",
  claim: "TLS connections to the picker succeed",
  explanation:
    "kubectl-epp's picker has counted failed TLS handshakes and not one request. Something dials it over TLS and does not trust its certificate, which is self-signed unless the controller is given --picker-tls-secret.",
  causedBy: ["EPP231", "EPP233"],
  run(snapshot) {
    const { vendor, source, report } = snapshot;
    if (vendor !== "kubectl-epp" || source === "files") return SKIP;
    if (report.state !== "found") return unknown(report);
    if (requestsSeen(snapshot)) return PASS;
    const pages = runningPickers(snapshot).map(({ metrics }) => metrics);
    const failed = total(pages.map(objectOf), [
      { name: "epp_rejected_connections_total", labels: { reason: "handshake" } },
    ]);
    const unread = pages.find(({ state }) => state !== "found");
    if (failed === 0) return unread ? unknown(unread) : PASS;
    return {
      message: "TLS handshakes with the picker fail, and no request has reached it",
      evidence: [`the picker has counted ${count(failed, "failed handshake")}`],
      cause: `the gateway probably does not trust its ${presentsOwnCertificate(snapshot) ? "certificate's issuer or name" : "self-signed certificate"}`,
      inferred: true,
      fix: [
        byHand(
          "Have the gateway skip verification or dial in plaintext, or give the controller --picker-tls-secret with a certificate that the gateway trusts.",
        ),
      ],
    };
  },
};

export const meshTlsFits: Check = {
  code: "EPP233",
  severity: "error",
  claim: "Istio's TLS settings fit the picker",
  explanation:
    "Upstream's picker needs a DestinationRule that makes Istio dial it over TLS, and one is often left behind. F5's picker takes only plaintext. kubectl-epp's takes TLS, but its self-signed certificate needs insecureSkipVerify. Only DestinationRules in the pool's namespace are read.",
  run: whenBehind(["istio"], (_, snapshot) => {
    const { destinationRules, vendor, spec, namespace, source } = snapshot;
    if (destinationRules.state === "unreadable") return source === "files" ? SKIP : unknown(destinationRules);
    const service = pickerName(spec.poolRef.name);
    return itemsOf(destinationRules).flatMap((rule): Fault | Fault[] => {
      const { host = "", trafficPolicy: { tls = {} } = {} } = rule.spec ?? {};
      const isForPicker = host === service || host.startsWith(`${service}.${namespace}.svc`);
      const isAccepted = vendor !== "f5" && (tls.insecureSkipVerify || presentsOwnCertificate(snapshot));
      if (!isForPicker || !["SIMPLE", "MUTUAL"].includes(tls.mode ?? "") || isAccepted) return [];
      const change = vendor === "f5" ? null : { insecureSkipVerify: true };
      return {
        object: rule,
        path: specPath("trafficPolicy.tls"),
        message:
          vendor === "f5"
            ? "Istio dials the picker over TLS, which F5's picker does not speak"
            : "Istio verifies the picker's certificate, which is self-signed",
        evidence: [`the rule sets TLS mode ${tls.mode} for ${host}`],
        fix: [patch(rule, { spec: { trafficPolicy: { tls: change } } })],
      };
    });
  }),
};
