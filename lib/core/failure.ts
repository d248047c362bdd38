/** An error written for the user: it names the cause and the next step, and prints without a stack. */
export abstract class Failure extends Error {
  abstract readonly exitCode: 1 | 2;
}

/** The command ran, and its input or what it found is wrong. */
export class Invalid extends Failure {
  readonly exitCode = 1;
}

/** The command could not run at all. */
export class CannotRun extends Failure {
  readonly exitCode = 2;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
