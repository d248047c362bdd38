import { z } from "zod";
import { int32, optionalObjectName, port } from "../../core/schema/fields.ts";

const QUANTITY = /^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$/;

const quantities = z
  .record(
    z.string(),
    z.string().max(64).regex(QUANTITY, 'not a quantity; use a value such as "500m" or "256Mi"'),
  )
  .optional();

const input = z.strictObject({
  bufSize: z
    .string()
    .max(16)
    .regex(/^[0-9]+([kKmMgG][bB]?)?$/, "not a size; use a value such as 32k or 1M")
    .default("32k")
    .describe("How much of the log file is read at once. Longer lines still arrive whole."),
  intervalSec: int32.min(0).default(1).describe("Whole seconds between polls of the log file."),
  intervalNsec: int32.min(0).default(0).describe("Nanoseconds added to intervalSec."),
});

const engine = z.strictObject({
  logLevel: z
    .enum(["trace", "debug", "info", "warn", "error"])
    .default("info")
    .describe("How much fluent-bit logs about itself."),
  flushInterval: z
    .string()
    .max(16)
    .regex(/^[0-9]+([.][0-9]+)?$/, 'not a number of seconds; use a value such as "5"')
    .default("5")
    .describe("Seconds between flushes."),
  input: input.prefault({}).describe("How the picker's log is read."),
});

const tls = z.strictObject({
  enabled: z.boolean().describe("Use mutual TLS towards fluentd."),
  verify: z.boolean().default(true).describe("Check fluentd's certificate, and that it names the host."),
  debug: z.int().min(0).max(4).default(0).describe("How much fluent-bit logs about TLS."),
  secretName: optionalObjectName.describe(
    "A Secret with tls.crt, tls.key and perhaps ca.crt. Unset, the controller's --fluent-bit-tls-secret names it.",
  ),
});

const fluentd = z.strictObject({
  enabled: z
    .boolean()
    .describe("Forward the log to fluentd. Nothing is delivered without a valid tls block."),
  host: z
    .string()
    .max(253)
    .regex(/^[-._:a-zA-Z0-9]*$/, "not a host; use a DNS name or an IP address, with no scheme")
    .optional()
    .describe("fluentd's DNS name or address."),
  port: port.default(54321).describe("The port of fluentd's forward input."),
  timeAsInteger: z
    .boolean()
    .default(true)
    .describe("Send times in whole seconds, which some fluentd versions need."),
  tls: tls.optional().describe("Mutual TLS for the connection."),
});

export const fluentBit = z.strictObject({
  enabled: z.boolean().describe("Add the sidecar."),
  image: z
    .string()
    .max(1024)
    .regex(/^[!-~]*$/, "not an image reference; use a value such as fluent/fluent-bit:4.2.3")
    .optional()
    .describe("The sidecar's image. Unset, the controller's --fluent-bit-image is used."),
  resources: z
    .strictObject({
      requests: quantities.describe("What the sidecar reserves."),
      limits: quantities.describe("What the sidecar may use at most."),
    })
    .optional()
    .describe("The sidecar's compute resources."),
  fluentbit: engine.prefault({}).describe("Settings of fluent-bit itself."),
  output: z
    .strictObject({
      stdout: z.boolean().default(true).describe("Also write to the sidecar's stdout, for kubectl logs."),
      fluentd: fluentd.optional().describe("Forwarding to a central fluentd."),
    })
    .prefault({})
    .describe("Where the log goes."),
});
