// Stands in for F5's picker, from what its users have written down: a metrics page, a log in text, and no API.
let lookups = 0;
setInterval(() => (lookups += 4), 100);
console.log('"m"="first message received"|"transport"="zmq"');
console.log('"m"="odd \x1b]0;title-from-a-log\x07 \x1b[2J text"|"token"="hf_abcdefghijklmnopqrstuvwxyz"');

const series = (result, share) =>
  `f5_epp_prefix_index_lookups_total{pool="llama",result="${result}"} ${share * lookups}\n`;
Bun.serve({
  port: 9090,
  routes: { "/metrics": () => new Response(series("hit", 0.75) + series("miss", 0.25)) },
  fetch: () => new Response("404 page not found", { status: 404 }),
});
