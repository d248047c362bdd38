/** Returns undefined where `parse` throws, for input whose errors are expected or are reported elsewhere. */
export function tryParse<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch {
    return undefined;
  }
}
