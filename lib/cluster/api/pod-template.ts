// Only the fields that a rule must see are declared. The rest of a pod template passes through.
import { z } from "zod";
import { anyObject, forbidden, withRules } from "../../core/schema/rules.ts";
import { CONFIG_DIRECTORY, CONFIG_VOLUME, PICKER_ENV } from "./names.ts";

export const RESERVED_CONTAINER_FIELDS = ["args", "command", "ports", "readinessProbe", "lifecycle"] as const;
export const RESERVED_ENV: readonly string[] = Object.values(PICKER_ENV);

const RESERVED = "reserved for the controller; remove it";
const name = z.string().max(253).optional();

const envVar = withRules(z.looseObject({ name }), [
  {
    cel: `!has(self.name) || !(self.name in ${JSON.stringify(RESERVED_ENV)})`,
    holds: (variable) => !RESERVED_ENV.includes(variable.name ?? ""),
    field: "name",
    message: `${RESERVED_ENV.join(", ")} are reserved for the controller; use another name`,
  },
]);

const notTheConfigVolume = {
  cel: `!has(self.name) || self.name != '${CONFIG_VOLUME}'`,
  holds: (item: { name?: string }): boolean => item.name !== CONFIG_VOLUME,
  field: "name",
  message: `the volume ${CONFIG_VOLUME} is reserved for the controller; use another name`,
};

const volumeMount = withRules(z.looseObject({ name, mountPath: z.string().max(4096).optional() }), [
  notTheConfigVolume,
  {
    cel: `!has(self.mountPath) || !(self.mountPath == '${CONFIG_DIRECTORY}' || self.mountPath.startsWith('${CONFIG_DIRECTORY}/'))`,
    holds: ({ mountPath }) => !`${mountPath}/`.startsWith(`${CONFIG_DIRECTORY}/`),
    field: "mountPath",
    message: `${CONFIG_DIRECTORY} is reserved for the picker's configuration; mount it elsewhere`,
  },
]);

const container = withRules(
  z.looseObject({
    name,
    args: z.array(z.string()).optional(),
    command: z.array(z.string()).optional(),
    ports: z.array(anyObject).optional(),
    readinessProbe: anyObject.optional(),
    lifecycle: anyObject.optional(),
    env: z.array(envVar).max(512).optional(),
    volumeMounts: z.array(volumeMount).max(256).optional(),
  }),
  RESERVED_CONTAINER_FIELDS.map((field) => forbidden(field, RESERVED)),
);

const podSpec = withRules(
  z.looseObject({
    serviceAccountName: z.string().optional(),
    containers: z.array(container).max(32).optional(),
    volumes: z
      .array(withRules(z.looseObject({ name }), [notTheConfigVolume]))
      .max(256)
      .optional(),
  }),
  [forbidden("serviceAccountName", RESERVED)],
);

export const podTemplate = z.looseObject({ spec: podSpec.optional() });
