// fluent-bit's classic configuration format, which every release reads. It has no quoting, so each value
// from a spec is a number, an enum, or text that the schema limits to one word with no "$".
import type { F5EPPSpec } from "../../cluster/api/f5epp.ts";
import { TLS_FILES } from "../../cluster/api/names.ts";

export type FluentBit = NonNullable<F5EPPSpec["fluentBit"]>;
export type Fluentd = NonNullable<FluentBit["output"]["fluentd"]>;
type Settings = Record<string, string | number | boolean>;

/** `log` is shared with the picker, and is the only one that can be written. */
export const FOLDERS = {
  log: "/var/log/epp",
  config: "/etc/fluent-bit",
  tls: "/etc/fluent-bit-tls",
} as const;
export const FILES = { main: "fluent-bit.conf", parsers: "parsers.conf", forward: "forward.conf" } as const;
export const LOG_FILE = `${FOLDERS.log}/epp.log`;

/** Outside these, fluent-bit spins or does not start, and a sidecar that is down takes the picker out of service. */
export const RANGES = {
  flushSeconds: [0.1, 3600],
  pollSeconds: [0.01, 3600],
  bufferBytes: [1000, 16_000_000],
} as const;

/** Higher limits skip fewer long lines and buffer a longer outage, for more of the sidecar's memory. */
const LONGEST_LINE_BYTES = 1_000_000;
const BACKLOG_BYTES = 16_000_000;

/** The three tunable amounts, as the spec gives them. */
export function amountsOf({
  flushInterval,
  input,
}: FluentBit["fluentbit"]): Record<keyof typeof RANGES, number> {
  // fluent-bit's k, M and G are powers of 1000.
  const power = "kmg".indexOf(input.bufSize.match(/[kmg]/i)?.[0].toLowerCase() ?? "-") + 1;
  return {
    flushSeconds: Number(flushInterval),
    pollSeconds: input.intervalSec + input.intervalNsec / 1e9,
    bufferBytes: Number.parseInt(input.bufSize, 10) * 1000 ** power,
  };
}

export function clampToRange(amount: number, [least, most]: readonly [number, number]): number {
  return Math.min(Math.max(amount, least), most);
}

function section(title: string, settings: Settings): string {
  const lines = Object.entries(settings).map(([key, value]) => `    ${key} ${value}\n`);
  return `[${title}]\n${lines.join("")}`;
}

/** File names to content. `fluentd` is given only when forwarding is possible. */
export function fluentBitFiles({ fluentbit, output }: FluentBit, fluentd?: Fluentd): Record<string, string> {
  const amounts = amountsOf(fluentbit);
  const buffer = clampToRange(amounts.bufferBytes, RANGES.bufferBytes);
  const poll = clampToRange(amounts.pollSeconds, RANGES.pollSeconds).toFixed(9);
  const [pollSeconds = "", pollNanoseconds = ""] = poll.split(".");
  const main = [
    section("SERVICE", {
      flush: clampToRange(amounts.flushSeconds, RANGES.flushSeconds),
      log_level: fluentbit.logLevel,
      parsers_file: `${FOLDERS.config}/${FILES.parsers}`,
    }),
    section("INPUT", {
      name: "tail",
      tag: "epp",
      path: LOG_FILE,
      parser: "epp",
      read_from_head: true,
      // The offset, so that a restarted sidecar repeats nothing.
      db: `${FOLDERS.log}/offsets.db`,
      buffer_chunk_size: buffer,
      buffer_max_size: Math.max(buffer, LONGEST_LINE_BYTES),
      skip_long_lines: true,
      mem_buf_limit: BACKLOG_BYTES,
      refresh_interval: poll,
      progress_check_interval: pollSeconds,
      progress_check_interval_nsec: Number(pollNanoseconds),
    }),
    output.stdout
      ? section("OUTPUT", { name: "stdout", match: "epp", format: "json_lines", json_date_key: false })
      : section("OUTPUT", { name: "null", match: "epp" }),
    // Written by the init container, from the file of the same name here.
    fluentd ? `@INCLUDE ${FOLDERS.log}/${FILES.forward}\n` : "",
  ];
  const parser = {
    name: "epp",
    format: "json",
    time_key: "time",
    time_format: "%Y-%m-%dT%H:%M:%S.%L%z",
    time_keep: true,
  };
  return {
    [FILES.main]: main.join(""),
    [FILES.parsers]: section("PARSER", parser),
    ...(fluentd && { [FILES.forward]: forwardOutput(fluentd) }),
  };
}

function forwardOutput({ host = "", port, timeAsInteger, tls }: Fluentd): string {
  return section("OUTPUT", {
    name: "forward",
    match: "epp",
    host,
    port,
    time_as_integer: timeAsInteger,
    // fluentd discards events that carry metadata.
    retain_metadata_in_forward_mode: false,
    // Under TLS 1.3 a refused certificate shows only on a read, so without this a lost chunk counts as sent.
    require_ack_response: true,
    retry_limit: 5,
    tls: true,
    "tls.verify": tls?.verify ?? true,
    "tls.verify_hostname": tls?.verify ?? true,
    "tls.debug": tls?.debug ?? 0,
    "tls.crt_file": `${FOLDERS.tls}/${TLS_FILES.certificate}`,
    "tls.key_file": `${FOLDERS.tls}/${TLS_FILES.key}`,
  });
}
