// The entry point of the simulated model server's image.
import { startPod } from "../../lib/simulation/simulator/pod.ts";

startPod({ name: process.env.POD_NAME, host: process.env.POD_IP, port: 8000 });
