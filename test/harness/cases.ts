import { expect, test } from "bun:test";
import { CHECK_FAILED } from "../../lib/diagnostics/doctor/judge.ts";
import { paste } from "./paste.ts";
import { Scene } from "./scene.ts";

export const alarms = ({ findings }) => findings.filter(({ severity }) => severity !== "info");

const diagnose = (scene) => scene.diagnose();

const verdictsOf = ({ findings, notChecked, passed }) => ({
  findings: findings.map(({ code, severity, object, message }) => [code, severity, object, message]),
  notChecked,
  passed,
});

/**
 * Tests each case twice, with every check running, and fails if one of `checks` has no case.
 *
 *   [code, name, { given?, healthy?, broken, says?, severity?, leaves? }]
 *
 * `given` is the Scene's options. After `healthy(scene)` the code must pass or not apply, and nothing may be
 * amiss. After `broken(scene)` too, it must be the only alarm, and its finding must match `says`.
 * In files, a fix that is all commands must leave no alarm but the codes of `leaves`.
 * A bundle of the broken cluster must be judged alike; if not, see lib/diagnostics/snapshot/needed-words.ts.
 */
export function cases(checks, list, judge = diagnose) {
  test("every code has a case", () => {
    const covered = new Set(list.map(([code]) => code));
    expect(checks.map(({ code }) => code).filter((code) => !covered.has(code))).toEqual([]);
  });

  for (const [code, name, { given, healthy, broken, says = [], severity, leaves = [] }] of list) {
    test(`${code} ${name}`, async () => {
      const scene = new Scene(structuredClone(given));
      await healthy?.(scene);
      const twin = judge(scene);
      expect(alarms(twin)).toEqual([]);
      expect(twin.findings.filter((each) => each.code === code)).toEqual([]);

      await broken(scene);
      const diagnosis = judge(scene);
      expect(alarms(diagnosis).filter((each) => each.code !== code)).toEqual([]);
      expect(JSON.stringify([twin.notChecked, diagnosis.notChecked])).not.toContain(CHECK_FAILED);
      const findings = diagnosis.findings.filter((each) => each.code === code);
      expect(findings).toHaveLength(1);
      const [finding] = findings;
      const { message, consequence, evidence, cause, fix } = finding;
      const text = [message, consequence, ...evidence, cause, fix].filter(Boolean).join("\n");
      for (const part of [says].flat())
        expect(text)[typeof part === "string" ? "toContain" : "toMatch"](part);
      expect(text).not.toMatch(/undefined|\[object |NaN/);
      expect(finding.severity).toBe(
        severity ?? checks.find((each) => each.code === code)?.severity ?? finding.severity,
      );
      expect(evidence).not.toBeEmpty();
      expect(fix).not.toBeEmpty();
      if (judge === diagnose && scene.source === "cluster")
        expect(verdictsOf(scene.diagnoseBundle()), "from a bundle").toEqual(verdictsOf(diagnosis));
      // What was observed of a cluster would not follow the fix, so only files are judged again.
      if (scene.source === "files" && paste(scene, fix))
        expect(
          alarms(judge(scene)).map(({ code }) => code),
          "after the fix",
        ).toEqual(leaves);
    });
  }
}
