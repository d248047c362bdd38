// Settings that two processes must share, judged from tables.
import type { EngineSetting } from "../../../workload/setting.ts";
import { type Fault, PASS, SKIP, unknown, type Verdict } from "../../check.ts";

type Setting = EngineSetting<string | number | boolean>;

export interface Agreement<First, Second = First> {
  /** The setting, as it stands in "The two differ in …". */
  what: string;
  /** What follows, as it stands after "so". */
  so: string;
  /** It does not always break requests. */
  isWarning?: boolean;
  /** Undefined where the row does not apply. */
  read(first: First, second: Second): readonly [Setting, Setting] | undefined;
}

/** A difference from a default is only a warning, since releases and hardware change defaults. */
export function judgeAgreement<First, Second>(
  { what, so, isWarning, read }: Agreement<First, Second>,
  sides: readonly [First, Second],
  names: readonly [string, string],
  fault: (wanted: Setting, actual: Setting) => Pick<Fault, "object" | "path" | "fix">,
  subject: string,
): Verdict {
  const settings = read(...sides);
  if (!settings) return SKIP;
  const [first, second] = settings;
  const unread = settings.find(({ value }) => value === undefined);
  if (unread) return unknown(`in ${names[settings.indexOf(unread)]}, ${unread.from}`);
  if (first.value === second.value) return PASS;
  const inferred = Boolean(first.isDefault || second.isDefault);
  return {
    ...fault(first, second),
    severity: isWarning || inferred ? "warning" : "error",
    inferred,
    message: `${subject} differ in ${what}, so ${so}`,
    evidence: settings.map(({ value, from }, side) => `${names[side]} has ${value} (${from})`),
  };
}
