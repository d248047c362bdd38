// A gRPC client that shares no code with the server under test.
import { join } from "node:path";
import { credentials, loadPackageDefinition, Server, ServerCredentials } from "@grpc/grpc-js";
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

const { ExternalProcessor } = packages.envoy.service.ext_proc.v3;

/** A stand-in picker on loopback: `onCall` gets each grpc-js duplex call. */
export async function startExtProcServer(onCall) {
  const server = new Server();
  server.addService(ExternalProcessor.service, { Process: onCall });
  const port = await new Promise((resolve, reject) =>
    server.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (error, bound) =>
      error ? reject(error) : resolve(bound),
    ),
  );
  return { address: `127.0.0.1:${port}`, stop: () => server.forceShutdown() };
}

export function extProcClient(address, { tls = false } = {}) {
  const client = tls
    ? new ExternalProcessor(address, credentials.createSsl(null, null, null, { rejectUnauthorized: false }), {
        ...OPTIONS,
        "grpc.ssl_target_name_override": "picker",
      })
    : new ExternalProcessor(address, credentials.createInsecure(), OPTIONS);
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

export function headerList(headers) {
  return Object.entries(headers).map(([key, value]) => ({ key, rawValue: Buffer.from(value) }));
}

export function requestHeaders(headers = {}, endOfStream = false) {
  const list = headerList({ ":method": "POST", ":path": "/v1/chat/completions", ...headers });
  return { requestHeaders: { headers: { headers: list }, endOfStream } };
}

export function responseHeaders() {
  return {
    responseHeaders: {
      headers: { headers: headerList({ ":status": "200", "content-type": "text/event-stream" }) },
    },
  };
}

export function responseBody(body, endOfStream = false) {
  return { responseBody: { body: Buffer.from(body), endOfStream } };
}

export function requestBody(body, endOfStream = true) {
  return { requestBody: { body: Buffer.from(body), endOfStream } };
}

/** The headers that a reply sets. */
export function headersSetBy(reply) {
  const { setHeaders = [] } = reply[reply.phase].response?.headerMutation ?? {};
  return Object.fromEntries(setHeaders.map(({ header }) => [header.key, header.rawValue.toString()]));
}

export function destinationOf(reply) {
  return headersSetBy(reply)["x-gateway-destination-endpoint"];
}

export const { requestSerialize: encodeRequest, responseDeserialize: decodeReply } =
  ExternalProcessor.service.Process;
