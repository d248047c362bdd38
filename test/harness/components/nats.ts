import { join } from "node:path";
import { CACHE } from "../installers.ts";

const root = join(CACHE, "nats-server");

// With package lists of its own, this needs no root and changes nothing outside the cache.
const UNPACK = `
  mkdir -p "$1/apt/partial" && cd "$1/apt"
  get() { apt-get -qq -o Dir::State::Lists="$PWD" -o Dir::Cache="$PWD" "$@"; }
  get update && get download nats-server && dpkg-deb --extract nats-server_*.deb ..
  cd .. && rm -r apt`;

export default {
  provides: ["nats-server"],
  folder: join(root, "usr/sbin"),
  installers: [["sh", "-c", UNPACK, "sh", root]],
  advice: "use Debian or Ubuntu, whose package is unpacked for you",
};
