// The two ends of a connection to the picker: its certificate, and the shim beside it.
import { PORTS, pickerName, SHIM_CONTAINER, TLS_FILES } from "../../cluster/api/names.ts";
import { connectionArgs, DEFAULT_CONNECTION, SHIM_PORT } from "../../picker/server/shim/connection.ts";
import { fromField, MEMORY_ENV, ownContainer, type PodPart } from "./container.ts";
import { type RenderOptions, verifiesPicker } from "./options.ts";

const CERTIFICATE = { name: "picker-tls", mountPath: "/etc/epp-tls", readOnly: true };
const AUTHORITY = { name: "picker-ca", mountPath: "/etc/epp-ca", readOnly: true };
const PORT_NAME = "http-shim";

export const SHIM_SERVICE_PORT = {
  name: PORT_NAME,
  port: SHIM_PORT,
  targetPort: PORT_NAME,
  appProtocol: "http",
};

export function certificatePart({ pickerTlsSecret }: RenderOptions): PodPart {
  if (!pickerTlsSecret) return {};
  return {
    picker: { args: [`--cert-path=${CERTIFICATE.mountPath}`], volumeMounts: [CERTIFICATE] },
    volumes: [{ name: CERTIFICATE.name, secret: { secretName: pickerTlsSecret } }],
  };
}

export function shimPart(pool: string, options: RenderOptions): PodPart {
  const { pickerShim, pickerImage, pickerTlsSecret, connection = DEFAULT_CONNECTION } = options;
  if (!pickerShim) return {};
  const args = [
    "shim",
    "--bind=$(POD_IP)",
    `--target=127.0.0.1:${PORTS.extProc}`,
    ...connectionArgs(connection),
  ];
  const shim = ownContainer({
    name: SHIM_CONTAINER,
    image: pickerImage,
    args,
    env: [fromField("POD_IP", "status.podIP"), fromField("POD_NAMESPACE", "metadata.namespace"), MEMORY_ENV],
    ports: [{ name: PORT_NAME, containerPort: SHIM_PORT }],
    // Any HTTP request would be a pick.
    readinessProbe: { tcpSocket: { port: SHIM_PORT }, periodSeconds: 2 },
    resources: { requests: { cpu: "50m", memory: "512Mi" } },
  });
  if (!pickerTlsSecret || !verifiesPicker(options)) return { containers: [shim] };

  const { authority } = TLS_FILES;
  const verifying = {
    ...shim,
    args: [
      ...args,
      `--endpoint-picker-ca-file=${AUTHORITY.mountPath}/${authority}`,
      `--endpoint-picker-tls-server-name=${pickerName(pool)}.$(POD_NAMESPACE).svc`,
    ],
    volumeMounts: [AUTHORITY],
  };
  // A volume of its own keeps the picker's key out of the shim's container.
  const secret = { secretName: pickerTlsSecret, items: [{ key: authority, path: authority }] };
  return { containers: [verifying], volumes: [{ name: AUTHORITY.name, secret }] };
}
