// What a process has used, from Linux's /proc.
import { readFileSync, writeFileSync } from "node:fs";

const CLOCK_TICKS_PER_SECOND = 100;
const RESET_PEAK = "5";

/** Of all its threads, in the kernel and out. */
export function cpuSecondsOf(pid: number): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8")
    .replace(/.*\) /, "")
    .split(" ")
    .slice(11, 13);
  return (Number(user) + Number(system)) / CLOCK_TICKS_PER_SECOND;
}

export function megabytesOf(pid: number, when: "now" | "peak"): number {
  const field = when === "now" ? /VmRSS:\s*(\d+)/ : /VmHWM:\s*(\d+)/;
  return (1024 * Number(field.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1])) / 1e6;
}

/** The peak since the last call, or since the process began. */
export function takePeakMegabytes(pid: number): number {
  const peak = megabytesOf(pid, "peak");
  writeFileSync(`/proc/${pid}/clear_refs`, RESET_PEAK);
  return peak;
}
