import { expect, test } from "bun:test";
import { SILENT } from "../../core/log.ts";
import { followTargets } from "./follow-targets.ts";
import { parseTargets } from "./targets.ts";

test.each([
  ["gpu1:8000", { hostname: "gpu1", port: 8000, tls: false }],
  ["GPU_1:80", { hostname: "gpu_1", port: 80, tls: false }],
  ["http://gpu1:8000/v1/", { hostname: "gpu1", port: 8000, tls: false }],
  ["https://llm.test", { hostname: "llm.test", port: 443, tls: true }],
  ["[fd00::7]:8000?events-port=5557", { hostname: "fd00::7", port: 8000, tls: false, eventsPort: 5557 }],
])("reads %s", (text, target) => expect(parseTargets(` ${text}, # a comment\r\n`)).toEqual([target]));

test.each([
  ["gpu1", "add its port"],
  ["gpu1:99999", "use HOST:PORT"],
  ["grpc://gpu1:8000", "use HOST:PORT"],
  ['"gpu1:8000"', "use HOST:PORT"],
  ["http://gpu1:8000/v1/chat/completions", "leave out the path"],
  ["gpu1:8000?key=secret", '"gpu1:8000?…" is not an endpoint'],
])("refuses %s", (text, advice) => expect(() => parseTargets(text)).toThrow(advice));

test("a name is resolved again, keeps its addresses while DNS fails, and may have several", async () => {
  const answers = [undefined, ["10.0.0.1"], undefined, ["10.0.0.3", "10.0.0.2"]];
  const reports = [];
  const stop = new AbortController();
  await followTargets({
    list: "gpu:8000",
    logger: SILENT,
    signal: stop.signal,
    resolve: async () => answers.shift() ?? Promise.reject(new Error("ENOTFOUND")),
    onEndpoints: (specs, unresolved) => reports.push([...specs.map(({ address }) => address), ...unresolved]),
  });
  while (reports.length < 3) await Bun.sleep(100);
  stop.abort();
  expect(reports).toEqual([["gpu:8000"], ["10.0.0.1:8000"], ["10.0.0.2:8000", "10.0.0.3:8000"]]);
}, 60_000);
