import { writeFileSync } from "node:fs";
import { isIP } from "node:net";
import { join } from "node:path";
import { generate } from "selfsigned";
import { scratch } from "./process.ts";

const KEY = { keyType: "ec", algorithm: "sha256" };

/** A certificate authority of its own: `cert` is its PEM, and `file` holds that. */
export async function createAuthority(name = `test CA ${crypto.randomUUID()}`) {
  const { cert, private: key } = await generate([{ name: "commonName", value: name }], {
    ...KEY,
    extensions: [
      { name: "basicConstraints", cA: true, critical: true },
      { name: "keyUsage", keyCertSign: true, critical: true },
    ],
  });
  const file = join(scratch(), "ca.crt");
  writeFileSync(file, cert);

  /** A certificate for servers and clients. `files` is a TLS Secret's data, and `folder` is it mounted. */
  async function issue(names = ["localhost", "127.0.0.1"], validity = {}) {
    const altNames = names.map((value) => (isIP(value) ? { type: 7, ip: value } : { type: 2, value }));
    const leaf = await generate([{ name: "commonName", value: names[0] }], {
      ...KEY,
      ...validity,
      ca: { cert, key },
      extensions: [
        { name: "subjectAltName", altNames },
        { name: "extKeyUsage", serverAuth: true, clientAuth: true },
      ],
    });
    const files = { "tls.crt": leaf.cert, "tls.key": leaf.private, "ca.crt": cert };
    const folder = scratch();
    for (const [base, content] of Object.entries(files)) writeFileSync(join(folder, base), content);
    return { cert: leaf.cert, key: leaf.private, files, folder };
  }
  return { cert, file, issue };
}
