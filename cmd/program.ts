// Only flags and help are loaded here. A command's code is imported when it runs, which keeps --help fast.
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { addController } from "./usage/controller.ts";
import { addCreate } from "./usage/create.ts";
import { addDemo } from "./usage/demo.ts";
import { addDoctor } from "./usage/doctor.ts";
import { addInstall } from "./usage/install.ts";
import { addMigrate } from "./usage/migrate.ts";
import { addRender } from "./usage/render.ts";
import { addReplay } from "./usage/replay.ts";
import { createRoot } from "./usage/root.ts";
import { addServe } from "./usage/serve.ts";
import { addShell } from "./usage/shell.ts";
import { addStatus } from "./usage/status.ts";
import { addTest } from "./usage/test.ts";
import { addViews } from "./usage/views.ts";

/** In the order that --help lists them. */
const COMMANDS = [
  addDemo,
  addInstall,
  addCreate,
  addMigrate,
  addRender,
  addController,
  addStatus,
  addDoctor,
  addTest,
  addViews,
  addServe,
  addReplay,
  addShell,
];

export function createProgram(): CommandUnknownOpts {
  const program = createRoot();
  for (const add of COMMANDS) add(program);
  return program;
}
