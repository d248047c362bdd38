import { cpus } from "node:os";
import { join } from "node:path";
import { benchPicker } from "./picker.ts";
import { benchStartup } from "./startup.ts";

const binary: string = join(import.meta.dir, "../dist/kubectl-epp");

console.log(`${cpus().length} x ${cpus()[0]?.model}, Bun ${Bun.version}. This takes about a minute.\n`);
console.log(`${benchStartup(binary)}\n`);
console.log(await benchPicker(binary));
