import { createReadStream } from "node:fs";
import { refuseFile } from "../../../cluster/manifest/files.ts";
import { Invalid } from "../../../core/failure.ts";
import { isObject, type JsonObject } from "../../../core/json.ts";

const MAX_LINE_MIB = 64;

export interface JsonLine {
  /** `FILE:LINE`. */
  where: string;
  /** Undefined for a last line that is cut short, as that of a file being written may be. */
  value: JsonObject | undefined;
}

/** The objects of a file, or of stdin for `-`. It is streamed, since a log with prompts may not fit in memory. */
export async function* jsonLines(file: string): AsyncGenerator<JsonLine> {
  const name = file === "-" ? "stdin" : file;
  const decoder = new TextDecoder();
  let [partial, number, hasObject] = ["", 1, false];
  try {
    for await (const chunk of file === "-" ? process.stdin : createReadStream(file)) {
      const pieces = decoder.decode(chunk, { stream: true }).split("\n");
      for (const [index, piece] of pieces.entries()) {
        partial += piece;
        if (partial.length > MAX_LINE_MIB * 2 ** 20)
          throw new Invalid(
            `${name}:${number}: longer than ${MAX_LINE_MIB} MiB; put one request on each line`,
          );
        if (index === pieces.length - 1) break;
        const [text, where] = [partial.trim(), `${name}:${number++}`];
        partial = "";
        if (text === "") continue;
        hasObject = true;
        yield { where, value: objectIn(text) ?? refuse(text, where) };
      }
    }
  } catch (error) {
    if (error instanceof Invalid) throw error;
    refuseFile(name)(error as NodeJS.ErrnoException);
  }
  const [text, where] = [partial.trim(), `${name}:${number}`];
  const mayBeCut = hasObject && text.startsWith("{");
  if (text !== "") yield { where, value: objectIn(text) ?? (mayBeCut ? undefined : refuse(text, where)) };
}

/** Swallows the parser's error, whose message would quote the prompt. */
export function objectIn(text: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function refuse(text: string, where: string): never {
  const causes: [RegExp, string][] = [
    [/\0/, "not UTF-8 text; save it as UTF-8, or unpack it and pass it with -f -"],
    [/^\[/, "a JSON list; put one request on each line, as jq -c '.[]' does"],
    [/^\{$/, "JSON over several lines; put one request on each line, as jq -c . does"],
    [/^/, "not a JSON object; put one request on each line"],
  ];
  throw new Invalid(`${where}: ${causes.find(([sign]) => sign.test(text))?.[1]}`);
}
