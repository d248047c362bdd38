// A gRPC client that shares no code with the server under test.
import { join } from "node:path";
import { credentials, loadPackageDefinition } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { ROOT } from "./binary.ts";

const packages = loadPackageDefinition(
  loadSync(["ext_proc.proto", "health.proto"], {
    includeDirs: [join(ROOT, "testdata/proto")],
    enums: String,
    oneofs: true,
  }),
);
const OPTIONS = {
  "grpc.enable_http_proxy": 0,
  "grpc.use_local_subchannel_pool": 1,
  "grpc.max_send_message_length": -1,
};

export function checkHealth(address, service) {
  const client = new packages.grpc.health.v1.Health(address, credentials.createInsecure(), OPTIONS);
  return new Promise((resolve, reject) =>
    client.Check({ service }, { deadline: Date.now() + 5000 }, (error, answer) =>
      error ? reject(error) : resolve(answer.status),
    ),
  ).finally(() => client.close());
}

export function extProcClient(address) {
  const client = new packages.envoy.service.ext_proc.v3.ExternalProcessor(
    address,
    credentials.createInsecure(),
    OPTIONS,
  );
  return {
    close: () => client.close(),
    open() {
      const call = client.Process();
      const replies = call.on("error", () => {})[Symbol.asyncIterator]();
      return {
        send: (...messages) => messages.map((message) => call.write(message)),
        next: async () => (await replies.next()).value,
        /** The replies up to the end of the stream. */
        rest: () => Array.fromAsync(replies),
        halfClose: () => call.end(),
        cancel: () => call.cancel(),
      };
    },
  };
}

export function requestHeaders(headers = {}, endOfStream = false) {
  const all = { ":method": "POST", ":path": "/v1/chat/completions", ...headers };
  const list = Object.entries(all).map(([key, value]) => ({ key, rawValue: Buffer.from(value) }));
  return { requestHeaders: { headers: { headers: list }, endOfStream } };
}

export function requestBody(body, endOfStream = true) {
  return { requestBody: { body: Buffer.from(body), endOfStream } };
}

export function destinationOf(reply) {
  const { setHeaders } = reply[reply.phase].response.headerMutation;
  return setHeaders
    .find(({ header }) => header.key === "x-gateway-destination-endpoint")
    .header.rawValue.toString();
}

export const { requestSerialize: encodeRequest, responseDeserialize: decodeReply } =
  packages.envoy.service.ext_proc.v3.ExternalProcessor.service.Process;
