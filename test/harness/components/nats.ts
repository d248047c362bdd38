import { fromDebian } from "../debian.ts";

export default { provides: ["nats-server"], ...fromDebian("nats-server", ["nats-server"], "usr/sbin") };
