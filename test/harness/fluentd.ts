// The entry point of an image that stands in for fluentd: a TLS server that wants a client certificate, and
// acknowledges each batch of the forward protocol.
import { readFileSync } from "node:fs";
import { createServer } from "node:tls";
import { decodeMultiStream, encode } from "@msgpack/msgpack";

const [cert, key, ca] = ["tls.crt", "tls.key", "ca.crt"].map((name) => readFileSync(`/tls/${name}`));

createServer({ cert, key, ca, requestCert: true, rejectUnauthorized: true }, async (socket) => {
  try {
    for await (const [, , { chunk }] of decodeMultiStream(socket)) {
      socket.write(encode({ ack: chunk }));
    }
  } catch {
    socket.destroy();
  }
}).listen(24224);
