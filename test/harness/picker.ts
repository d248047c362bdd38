import { createPicker } from "../../lib/index.ts";
import { sumSeries } from "./binary.ts";

export const [A, B, C, D] = [1, 2, 3, 4].map((host) => `127.0.0.${host}:8000`);

export const page = (waiting = 0, kvUsage = 0, running = 0) =>
  `vllm:num_requests_waiting ${waiting}\nvllm:kv_cache_usage_perc ${kvUsage}\nvllm:num_requests_running ${running}\n`;

/** A picker whose pods answer scrapes from `pages`, which a test may change. `labels` are by address. */
export async function pickerOver(pages, { labels = {}, ...options } = {}) {
  const readMetrics = async (url) => pages[new URL(url).host] ?? Promise.reject(new Error("refused"));
  const endpoints = Object.keys(pages).map((address) => ({ address, labels: labels[address] }));
  const picker = createPicker({ endpoints, readMetrics, env: { HF_HUB_OFFLINE: "1" }, ...options });
  await picker.refresh();
  const start = (messages, fields = {}, request = {}) =>
    picker.pick({ body: JSON.stringify({ messages, ...fields }), ...request });
  return {
    ...picker,
    start,
    metric: async (name, labels = {}) => sumSeries(await picker.metrics(), name, labels),
    async send(messages, fields = {}, request = {}) {
      const picked = await start(messages, fields, request);
      picked.done?.();
      return picked;
    },
    [Symbol.dispose]: picker.close,
  };
}

export const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

/** How many of the values there are of each. */
export const tally = (values) =>
  Object.fromEntries(
    [...Map.groupBy(values, (value) => value)].map(([value, { length }]) => [value, length]),
  );
