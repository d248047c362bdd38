import { join } from "node:path";
import { CACHE } from "../installers.ts";

const folder = join(CACHE, "nginx");

// Unpacked, not installed, and with package lists of its own, so it needs no root. The program gets another
// name, because an nginx on PATH might not load this module.
const UNPACK = `
  mkdir -p "$0/work/lists/partial" && cd "$0/work"
  apt="apt-get -qq -o Dir::State::lists=$PWD/lists -o Dir::Cache=$PWD -o APT::Sandbox::User=$(id -un)"
  $apt update
  $apt download nginx libnginx-mod-http-js
  for package in *.deb; do dpkg -x "$package" root; done
  cp root/usr/lib/nginx/modules/ngx_http_js_module.so ..
  cp root/usr/sbin/nginx ../nginx-njs
  cd .. && rm -r work`;

export default {
  provides: ["nginx-njs", "ngx_http_js_module.so"],
  folder,
  installers: Bun.which("apt-get") ? [["sh", "-ec", UNPACK, folder]] : [],
  advice: "use Debian or Ubuntu, whose nginx and njs the tests unpack by themselves",
};
