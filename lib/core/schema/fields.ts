import { z } from "zod";
import { DURATION_PATTERN, MAX_DURATION_LENGTH, parseDuration } from "../duration.ts";
import { withRules } from "./rules.ts";

const LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const SUBDOMAIN = `${LABEL}([.]${LABEL})*`;
const NAME_ADVICE = "use lower-case letters, digits, '-' and '.', with a letter or digit at each end";

export const objectName = z
  .string()
  .max(253)
  .regex(new RegExp(`^${SUBDOMAIN}$`), `not a Kubernetes name; ${NAME_ADVICE}`);

/** As in any Kubernetes API, an empty optional string is the same as an absent one. */
export const optionalObjectName = z
  .string()
  .max(253)
  .regex(new RegExp(`^(${SUBDOMAIN})?$`), `not a Kubernetes name; ${NAME_ADVICE}`)
  .optional();

export const namespaceName = z
  .string()
  .max(63)
  .regex(new RegExp(`^${LABEL}$`), "not a namespace name; use lower-case letters, digits and '-'");

export const port = z.int().min(1).max(65535);

export const int32 = z.int().max(2 ** 31 - 1);

export const duration = withRules(
  z.string().max(MAX_DURATION_LENGTH, { abort: true }).regex(DURATION_PATTERN, {
    error: "not a duration; use a number and a unit, such as 50ms or 1s",
    abort: true,
  }),
  [
    {
      cel: "duration(self) >= duration('1ms') && duration(self) <= duration('24h')",
      holds: (text) => parseDuration(text) >= 1 && parseDuration(text) <= parseDuration("24h"),
      message: "must be from 1ms to 24h",
    },
  ],
);
