import {
  connectionArgs,
  DEFAULT_CONNECTION,
  type PickerConnection,
} from "../../picker/server/shim/connection.ts";

/** What the platform decides for every picker. The Secrets are looked for in each picker's own namespace. */
export interface RenderOptions {
  pickerImage: string;
  /** The certificate that pickers present. Unset, each makes its own. */
  pickerTlsSecret?: string;
  /** Adds the shim to each picker's pod and Service. */
  pickerShim?: boolean;
  /** How that shim dials its picker. */
  connection?: PickerConnection;
  fluentBitImage?: string;
  fluentBitTlsSecret?: string;
  /** Lets a `podTemplate` go below Pod Security's baseline. */
  allowPrivilegedPods?: boolean;
  /** OpenShift gives each pod its user and groups, and refuses one that names its own. */
  openshift?: boolean;
  /** For an F5EPP that names none. */
  namespace?: string;
}

export const IMAGE_PATTERN: RegExp = /^\w[-\w.:/@]*$/;

export const RENDER_FLAGS = {
  pickerImage: "--picker-image",
  pickerTlsSecret: "--picker-tls-secret",
  pickerShim: "--picker-shim",
  fluentBitImage: "--fluent-bit-image",
  fluentBitTlsSecret: "--fluent-bit-tls-secret",
  allowPrivilegedPods: "--allow-privileged-pods",
  openshift: "--openshift",
} as const;

/** The arguments that give a controller these options. */
export function renderArgs(options: RenderOptions): string[] {
  const own = Object.entries(RENDER_FLAGS).flatMap(([option, flag]) => {
    const value = options[option as keyof typeof RENDER_FLAGS];
    return value || (value === false && option === "openshift") ? [`${flag}=${value}`] : [];
  });
  return [...own, ...connectionArgs(options.connection ?? DEFAULT_CONNECTION)];
}

export function verifiesPicker({ connection = DEFAULT_CONNECTION }: RenderOptions): boolean {
  return !connection.disableTLS && !connection.skipVerify;
}

/** Combinations that are allowed, but cannot do what they ask. */
export function uselessOptions(options: RenderOptions): string[] {
  const { pickerShim, pickerTlsSecret, connection = DEFAULT_CONNECTION } = options;
  if (!pickerShim) {
    return connectionArgs(connection).map(
      (arg) =>
        `${arg} configures the shim in pickers' pods, and there is none; add ${RENDER_FLAGS.pickerShim}`,
    );
  }
  if (pickerTlsSecret || !verifiesPicker(options)) return [];
  return [
    `the shim will refuse pickers' self-signed certificates; name a Secret with ${RENDER_FLAGS.pickerTlsSecret}`,
  ];
}
