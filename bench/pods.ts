// Simulated pods for the picker to scrape, in a process of their own. They stop when stdin closes.
import { startPod } from "../lib/simulator/pod.ts";

const addresses: string[] = Array.from(
  { length: Number(process.argv[2]) },
  (_, pod) => startPod({ name: `pod-${pod}` }).address,
);
console.log(addresses.join(","));
await Bun.stdin.text();
process.exit(0);
