import { join } from "node:path";
import { CACHE } from "./installers.ts";

// With package lists of its own, this needs no root and changes nothing outside the cache.
const UNPACK = `
  mkdir -p "$0/apt/partial" && cd "$0/apt"
  get() { apt-get -qq -o Dir::State::Lists="$PWD" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)" "$@"; }
  get update
  get download "$1"
  dpkg-deb --extract "$1"_*.deb ..
  cd .. && rm -r apt`;

/** The part of a bundle that unpacks Debian's packages, one after another until it has its programs. */
export function fromDebian(name, packages, bin = "usr/bin") {
  const root = join(CACHE, name);
  return {
    folder: join(root, bin),
    installers: Bun.which("apt-get") ? packages.map((each) => ["sh", "-ec", UNPACK, root, each]) : [],
    advice: "use Debian or Ubuntu, whose package is unpacked for you",
  };
}
