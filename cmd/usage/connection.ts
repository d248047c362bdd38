import { type Command, InvalidArgumentError, type OptionValues } from "@commander-js/extra-typings";
import { CONNECTION_FLAGS } from "../../lib/picker/server/shim/connection.ts";

/** The spellings that Go's flags take, since these flags come from Go programs and their charts. */
export function boolean(text: string): boolean {
  if (/^(true|t|1)$/i.test(text)) return true;
  if (/^(false|f|0)$/i.test(text)) return false;
  throw new InvalidArgumentError("Use =true or =false.");
}

/** Adds the flags that `connectionFrom` reads. The return type is left to inference, which types them. */
export function withConnectionFlags<A extends unknown[], O extends OptionValues, G extends OptionValues>(
  command: Command<A, O, G>,
) {
  const { disableTLS, skipVerify, enableSecureVerify } = CONNECTION_FLAGS;
  return command
    .option(`${disableTLS} [bool]`, "the shim dials pickers in plaintext (default: false)", boolean)
    .option(`${skipVerify} [bool]`, "the shim takes any certificate from a picker (default: true)", boolean)
    .option(`${enableSecureVerify} [bool]`, `the inverse of ${skipVerify}`, boolean);
}
