// How a shim connects to a picker. The flags are NGINX Gateway Fabric's, and travel unchanged from Helm
// through `install` and `watch` to the shim's container.
import { CannotRun } from "../../../core/failure.ts";

export const CONNECTION_FLAGS = {
  disableTLS: "--endpoint-picker-disable-tls",
  skipVerify: "--endpoint-picker-tls-skip-verify",
  enableSecureVerify: "--endpoint-picker-enable-secure-verify",
} as const;

export const SHIM_PORT = 54800;

/** As commander parses them. One that was not given is undefined. */
export interface PickerConnectionFlags {
  endpointPickerDisableTls?: boolean;
  endpointPickerTlsSkipVerify?: boolean;
  endpointPickerEnableSecureVerify?: boolean;
}

export interface PickerConnection {
  disableTLS: boolean;
  skipVerify: boolean;
}

export const DEFAULT_CONNECTION: PickerConnection = { disableTLS: false, skipVerify: true };

/** Reconciles the two spellings of the verify setting, and throws if they disagree. */
export function connectionFrom(
  flags: PickerConnectionFlags,
  warn: (message: string) => void,
): PickerConnection {
  const {
    endpointPickerDisableTls: disableTLS = DEFAULT_CONNECTION.disableTLS,
    endpointPickerTlsSkipVerify: skip,
    endpointPickerEnableSecureVerify: verify,
  } = flags;
  if (skip !== undefined && skip === verify) {
    throw new CannotRun(
      `${CONNECTION_FLAGS.skipVerify}=${skip} contradicts ${CONNECTION_FLAGS.enableSecureVerify}=${verify}; pass only one`,
    );
  }
  const skipVerify = skip ?? (verify === undefined ? undefined : !verify);
  if (disableTLS && skipVerify !== undefined) {
    const given = skip === undefined ? CONNECTION_FLAGS.enableSecureVerify : CONNECTION_FLAGS.skipVerify;
    warn(`${given} has no effect with ${CONNECTION_FLAGS.disableTLS}: there is no certificate to verify`);
  }
  return { disableTLS, skipVerify: skipVerify ?? DEFAULT_CONNECTION.skipVerify };
}

/** The arguments that give another process the same settings. Defaults need none. */
export function connectionArgs(connection: PickerConnection): string[] {
  return (["disableTLS", "skipVerify"] as const)
    .filter((setting) => connection[setting] !== DEFAULT_CONNECTION[setting])
    .map((setting) => `${CONNECTION_FLAGS[setting]}=${connection[setting]}`);
}
