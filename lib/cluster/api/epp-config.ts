import { z } from "zod";
import { objectName } from "../../core/schema/fields.ts";
import { anyObject, forbidden, withRules } from "../../core/schema/rules.ts";

const MAX_ENTRIES = 64;
const identifier = z.string().min(1).max(128);

const pluginOverride = withRules(
  z.strictObject({
    name: identifier.optional().describe("The plugin to change or add. Defaults to its type."),
    type: identifier.optional().describe("Needed for a plugin that is not generated."),
    parameters: anyObject
      .optional()
      .describe('Merged key by key. {"$patch": "delete"} removes the plugin, from the profiles too.'),
  }),
  [
    {
      cel: "has(self.name) || has(self.type)",
      holds: ({ name, type }) => Boolean(name ?? type),
      message: "needs a name or a type",
    },
  ],
);

const celName = (plugin: string): string =>
  `(has(${plugin}.name) ? ${plugin}.name : has(${plugin}.type) ? ${plugin}.type : '')`;

const plugins = withRules(z.array(pluginOverride).max(MAX_ENTRIES), [
  {
    cel: `self.all(a, self.exists_one(b, ${celName("a")} == ${celName("b")}))`,
    holds: (list) => new Set(list.map(({ name, type }) => name ?? type)).size === list.length,
    message:
      "names a plugin twice; keep one entry for it, since an override cannot both delete and declare a plugin",
  },
]);

export const profile = z.strictObject({
  name: identifier.describe("The generated profile is named default."),
  plugins: z
    .array(
      z.strictObject({
        pluginRef: identifier.describe("A plugin's name."),
        weight: z.number().min(0).optional().describe("A scorer's weight. The generated ones sum to 1."),
      }),
    )
    .max(MAX_ENTRIES)
    .optional()
    .describe("The profile's filters, scorers and picker, merged by pluginRef."),
});

const configOverride = withRules(
  z.strictObject({
    plugins: plugins.optional().describe("Merged over the generated plugins by name."),
    schedulingProfiles: z
      .array(profile)
      .max(MAX_ENTRIES)
      .optional()
      .describe("Merged over the generated profiles by name."),
    featureGates: z.array(identifier).max(MAX_ENTRIES).optional().describe("Replaces the generated list."),
    flowControl: anyObject
      .optional()
      .describe("Replaces the generated block. Needs the flowControl feature gate."),
    data: anyObject.optional().describe("Always refused."),
    saturationDetector: anyObject.optional().describe("Always refused."),
  }),
  [
    forbidden("data", "cannot be set; configure data extraction in config.plugins"),
    forbidden(
      "saturationDetector",
      "cannot be set; give queueDepthThreshold, kvCacheUtilThreshold, metricsStalenessThreshold or headroom as parameters of the utilization-detector plugin",
    ),
    {
      cel: "has(self.plugins) || has(self.schedulingProfiles) || has(self.featureGates) || has(self.flowControl) || has(self.data) || has(self.saturationDetector)",
      holds: (config) => Object.keys(config).length > 0,
      message: "is empty; set plugins, schedulingProfiles, featureGates or flowControl, or remove it",
    },
  ],
);

export type ConfigOverride = z.output<typeof configOverride>;

export const eppConfig = withRules(
  z.strictObject({
    config: configOverride.optional().describe("Changes to the generated pool.yaml. Give only what differs."),
    configMapRef: z
      .strictObject({ name: objectName.describe("A ConfigMap in this namespace.") })
      .optional()
      .describe("Your own pool.yaml and epp.yaml, mounted unchanged. Restart the picker after editing them."),
  }),
  [
    {
      cel: "!(has(self.config) && has(self.configMapRef))",
      holds: ({ config, configMapRef }) => !(config && configMapRef),
      message: "config and configMapRef are mutually exclusive; keep one",
    },
  ],
);
