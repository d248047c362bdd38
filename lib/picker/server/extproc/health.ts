// grpc.health.v1.Health.
import { GrpcStatus, type ServerCall } from "./call.ts";
import type { CallHandler, Methods } from "./grpc.ts";
import { delimited, readMessage, varint, writer } from "./protobuf.ts";

const SERVING = 1;
const NOT_SERVING = 2;

/** The names under which probes and gateways ask upstream's picker whether it is ready. */
const READINESS = ["", "readiness", "envoy.service.ext_proc.v3.ExternalProcessor", "inference-extension"];

/** `liveness` only shows that the process answers: a restart would not bring a missing pool back. */
export function healthMethods(isReady: () => boolean): Methods {
  const check = (call: ServerCall): CallHandler => ({
    message(bytes) {
      let service = "";
      readMessage(bytes, (tag, reader) => {
        if (tag === delimited(1)) service = reader.string();
      });
      if (service !== "liveness" && !READINESS.includes(service)) {
        call.end(GrpcStatus.NOT_FOUND, "unknown service; ask for liveness or readiness");
        return;
      }
      const status = service === "liveness" || isReady() ? SERVING : NOT_SERVING;
      call.send(writer().uint32(varint(1)).uint32(status).finish());
      call.end();
    },
    halfClosed: () => call.end(GrpcStatus.INVALID_ARGUMENT, "no request was sent"),
  });
  return { "/grpc.health.v1.Health/Check": check };
}
