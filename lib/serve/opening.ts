import { CannotRun, messageOf } from "../failure.ts";

/** Opens a port, or fails with the flag that would move it. */
export function opening<T>(port: number, flag: string, open: (port: number) => Promise<T>): Promise<T> {
  return open(port).catch((error) => {
    throw new CannotRun(`cannot listen on port ${port} (${messageOf(error)}); change ${flag} or --bind`);
  });
}
