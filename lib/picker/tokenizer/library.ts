import { messageOf } from "../../core/failure.ts";
import { type TokenizerJson, unusable } from "./definition.ts";
import { TOKENIZER_FILE } from "./hub.ts";
import { LoadFailure } from "./load-failure.ts";

/** Hugging Face's own tokenizer, a native addon. It is loaded only for what the fast path leaves. */
export async function libraryEncoder(json: TokenizerJson): Promise<(text: string) => Promise<Uint32Array>> {
  const { default: addon } = await import("tokenizers").catch((error) => {
    const next = "install libstdc++, and point TMPDIR away from a folder that is mounted noexec";
    throw new LoadFailure("no_library", `the tokenizers addon did not load (${messageOf(error)}); ${next}`);
  });
  try {
    // `transformers` ignores a file's truncation and padding too.
    const tokenizer = addon.Tokenizer.fromString(
      JSON.stringify({ ...json, truncation: null, padding: null }),
    );
    return async (text) =>
      Uint32Array.from((await tokenizer.encode(text, null, { addSpecialTokens: false })).getIds());
  } catch (error) {
    throw unusable(TOKENIZER_FILE, error);
  }
}
