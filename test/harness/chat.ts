import { POD_HEADER } from "../../lib/simulation/simulator/pod.ts";
import { seeded, words } from "../../lib/simulation/simulator/text.ts";

export const text = (seed, count = 200) => words(seeded(seed), count).join(" ");

export const user = (content) => ({ role: "user", content });

export function post(url, body, init = {}) {
  return fetch(`${url}/v1/chat/completions`, {
    method: "POST",
    body: typeof body === "string" ? body : JSON.stringify({ model: "simulated", max_tokens: 2, ...body }),
    proxy: false,
    ...init,
    headers: { "content-type": "application/json", ...init.headers },
  });
}

/** One turn, and the pod that answered it. */
export async function chat(url, messages) {
  const response = await post(url, { messages });
  if (!response.ok) throw new Error(`${response.status}: ${await response.text()}`);
  const { choices, usage } = await response.json();
  return { pod: response.headers.get(POD_HEADER), message: choices[0].message, usage };
}

/** Behind the picker's back, fills over 80% of a pod's KV cache and queues 40 requests. Returns how to stop. */
export function overload(address) {
  const abort = new AbortController();
  const send = (max_tokens, prompt) =>
    post(
      `http://${address}`,
      { messages: [user(prompt)], max_tokens, stream: true },
      { signal: abort.signal },
    );
  // Each reply is read, because Bun hangs up on one that is garbage collected.
  const read = (response) => response.text();
  void send(5500, text("overload", 26_500))
    .then((first) =>
      Promise.all([
        read(first),
        ...Array.from({ length: 40 }, () => send(1, text("queued", 7000)).then(read)),
      ]),
    )
    .catch(() => {});
  return () => abort.abort();
}
