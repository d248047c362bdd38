import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./binary.ts";
import bundle from "./components/nginx.ts";
import { locate } from "./components.ts";
import { freePorts, scratch, start } from "./process.ts";

export const NGINX = bundle.provides;

/** nginx with the manual's configuration, asking `picker` (IP:PORT) through the shim at `shimUrl`. */
export async function startNginx(shimUrl, picker) {
  const [program, njs] = NGINX.map(locate);
  const [port] = freePorts(1);
  const [pickerHost, pickerPort] = picker.split(":");
  const folder = scratch();
  const site = readFileSync(join(ROOT, "docs/nginx/epp.conf"), "utf8")
    .replace("listen 8080", `listen 127.0.0.1:${port}`)
    .replace("http://127.0.0.1:54800", shimUrl)
    .replace("llama-epp.llm", pickerHost)
    .replace("$epp_port 9002", `$epp_port ${pickerPort}`);
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (use) => `${use}_temp_path ${use};`,
  );
  copyFileSync(join(ROOT, "docs/nginx/epp.js"), join(folder, "epp.js"));
  writeFileSync(
    join(folder, "nginx.conf"),
    `load_module ${njs};
     daemon off; master_process off; user root; pid pid; error_log stderr;
     events {}
     http { access_log off; ${temporary.join(" ")}\n${site} }`,
  );

  const nginx = start([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]);
  await nginx.until(async () =>
    (await Bun.connect({ hostname: "127.0.0.1", port, socket: { data() {} } })).end(),
  );
  return { ...nginx, url: `http://127.0.0.1:${port}` };
}
