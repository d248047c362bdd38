import { tokenizerFiles } from "../simulator/tokenizer.ts";

interface DemoHub {
  url: string;
  /** While set, it answers as Hugging Face does to a token that has been revoked. */
  refusing: boolean;
  stop(): Promise<void>;
}

/** Serves the simulator's tokenizer on loopback, at the paths that the Hugging Face Hub uses. */
export function startHub(): DemoHub {
  const files = new Map(Object.entries(tokenizerFiles()));
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch({ url }) {
      if (hub.refusing) {
        const headers = { "x-error-message": "Invalid credentials in Authorization header" };
        return new Response(null, { status: 401, headers });
      }
      const file = files.get(new URL(url).pathname.split("/").at(-1) ?? "");
      if (!file) return new Response(null, { status: 404, headers: { "x-error-code": "EntryNotFound" } });
      return new Response(file);
    },
  });
  const hub: DemoHub = { url: server.url.origin, refusing: false, stop: () => server.stop(true) };
  return hub;
}
