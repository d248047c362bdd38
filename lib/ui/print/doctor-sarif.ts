import { isAbsolute } from "node:path";
import { pathToFileURL } from "node:url";
import { VERSION } from "../../core/version.ts";
import { CODES } from "../../diagnostics/doctor/catalogue.ts";
import type { Severity } from "../../diagnostics/doctor/check.ts";
import type { Diagnosis, Finding } from "../../diagnostics/doctor/finding.ts";

const LEVELS: Record<Severity, string> = { error: "error", warning: "warning", info: "note" };

/** SARIF 2.1.0. What was not checked is among the run's notifications. */
export function toSarif({ findings, notChecked }: Diagnosis): object {
  const rules = CODES.map(({ code, severity, claim, explanation }) => ({
    id: code,
    shortDescription: { text: claim },
    fullDescription: { text: explanation },
    defaultConfiguration: { level: LEVELS[severity] },
  }));
  const toolExecutionNotifications = notChecked.map(({ code, reason }) => ({
    level: "note",
    associatedRule: { id: code },
    message: { text: `Not checked: ${reason}` },
  }));
  return {
    version: "2.1.0",
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    runs: [
      {
        tool: { driver: { name: "kubectl-epp", version: VERSION, rules } },
        invocations: [{ executionSuccessful: true, toolExecutionNotifications }],
        results: findings.map(toResult),
      },
    ],
  };
}

function toResult({
  code,
  severity,
  object,
  location,
  message,
  consequence,
  evidence,
  cause,
  inferred,
  fix,
}: Finding): object {
  const lines = [
    `${message}${inferred ? " (inferred)" : ""}.`,
    consequence,
    ...evidence.map((seen) => `Seen: ${seen}`),
    cause && `Cause: ${cause}`,
    `Fix:\n${fix}`,
  ];
  const fullyQualifiedName = [object.kind, object.namespace, object.name].filter(Boolean).join("/");
  const physicalLocation = location && {
    artifactLocation: { uri: uriOf(location.file) },
    region: { startLine: location.line, startColumn: location.column },
  };
  return {
    ruleId: code,
    level: LEVELS[severity],
    message: { text: lines.filter(Boolean).join("\n") },
    locations: [
      { physicalLocation, logicalLocations: [{ name: object.name, fullyQualifiedName, kind: "resource" }] },
    ],
  };
}

function uriOf(file: string): string {
  return isAbsolute(file) ? pathToFileURL(file).href : file.split(/[\\/]/).map(encodeURIComponent).join("/");
}
