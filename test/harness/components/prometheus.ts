import { fromDebian } from "../debian.ts";

// conda-forge's build has no promtool, and Debian 13 gives it a package of its own.
export default {
  provides: ["prometheus", "promtool"],
  ...fromDebian("prometheus", ["prometheus", "promtool"]),
};
