// One server that answers as every pod of the pool, in a process of its own. It stops when stdin closes.
import { vllmPage } from "../vllm-page.ts";

// Each pod is an address of loopback, and the benchmark's namespace has no other way in.
Bun.serve({
  hostname: "0.0.0.0",
  port: Number(process.argv[2]),
  routes: {
    "/metrics": new Response(vllmPage(0), { headers: { "content-type": "text/plain; version=0.0.4" } }),
  },
  fetch: () => new Response(null, { status: 404 }),
});
console.log("listening");
await Bun.stdin.text();
process.exit(0);
