/** The complete lines of a response's body, as they arrive. */
export async function* linesOf(response: Response): AsyncGenerator<string> {
  let partial = "";
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const lines = (partial + text).split("\n");
    partial = lines.pop() ?? "";
    yield* lines;
  }
}
