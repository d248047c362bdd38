import type { JsonObject } from "../json.ts";
import type { TokenizerHealth } from "../report/report.ts";

type Encoded = { ids: Uint32Array } | { skipped: string };

/** What the picker needs of a tokenizer. */
export interface TokenizerService {
  discovered(model: string): void;
  encode(body: JsonObject): Encoded | Promise<Encoded>;
  health(): TokenizerHealth;
  close(): void;
}
