// Pods need addresses of their own, so the tests run in a network namespace that reaches nothing else.
// Their PID namespace ends with them, which stops every process that they started.
export const SUBNET = "10.244.0";
export const BRIDGE = { name: "pods", address: `${SUBNET}.1` };

const SET_UP = `
  ip link set lo up
  ip link add ${BRIDGE.name} type bridge
  ip address add ${BRIDGE.address}/24 dev ${BRIDGE.name}
  ip link set ${BRIDGE.name} up
  unset HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy
  export EPP_TEST_ISOLATED=1
  "$@"`;

export function isolated(command) {
  const namespaces = [
    "--user",
    "--map-root-user",
    "--net",
    "--mount",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
  ];
  return ["unshare", ...namespaces, "sh", "-ec", SET_UP, "sh", ...command];
}

export function canIsolate() {
  const tools = ["unshare", "nsenter", "ip", "mount"].every((tool) =>
    Bun.which(tool, { PATH: process.env.PATH }),
  );
  return tools && Bun.spawnSync(isolated(["unshare", "--map-user=1", "true"]), { env: process.env }).success;
}

export const isIsolated = process.env.EPP_TEST_ISOLATED === "1";
