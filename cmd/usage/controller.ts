import { InvalidArgumentError, Option } from "@commander-js/extra-typings";
import {
  CONTROLLER_NAMES,
  type ControllerName,
  DEFAULT_CONTROLLERS,
  MAX_NAMESPACES,
} from "../../lib/controller/reconcile/choices.ts";
import { DEFAULT_PICKER_IMAGE } from "../../lib/core/version.ts";
import * as flags from "../flags.ts";
import { boolean } from "./connection.ts";
import { examples, type Root } from "./root.ts";

const words = (list: string): string[] => [...new Set(list.split(/[\s,]+/).filter(Boolean))];

/** As in kube-controller-manager, a name turns a controller on and `-name` turns it off. */
function parseControllers(list: string, earlier: readonly ControllerName[]): readonly ControllerName[] {
  const given = words(list.toLowerCase());
  if (given.some((word) => !CONTROLLER_NAMES.some((name) => word === name || word === `-${name}`)))
    throw new InvalidArgumentError(`Use ${CONTROLLER_NAMES.join(" or ")}; a leading "-" turns one off.`);
  const chosen = CONTROLLER_NAMES.filter(
    (name) => (earlier.includes(name) || given.includes(name)) && !given.includes(`-${name}`),
  );
  if (chosen.length === 0) throw new InvalidArgumentError("Leave at least one controller on.");
  return chosen;
}

function parseNamespaces(list: string, earlier: string[] = []): string[] {
  const names = words(`${earlier},${list}`);
  if (names.length === 0 || !names.every((name) => /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name)))
    throw new InvalidArgumentError("Use namespace names with commas between them, such as llm,staging.");
  if (names.length > MAX_NAMESPACES)
    throw new InvalidArgumentError(`Name at most ${MAX_NAMESPACES} namespaces, or watch them all.`);
  return names;
}

export const controllers = () =>
  new Option("--controllers <names>", "add networkfunctionreplicaset, or drop the default with -f5epp")
    .argParser(parseControllers)
    .default(DEFAULT_CONTROLLERS, DEFAULT_CONTROLLERS.join());

export const namespaces = () =>
  new Option("--namespaces <names>", "reconcile only in these namespaces, such as llm,staging").argParser(
    parseNamespaces,
  );

export function addController(program: Root): void {
  const reconcile = program
    .command("reconcile")
    .description("bring F5EPPs' children and status up to date, once")
    .argument("[name]", "one F5EPP, or networkfunctionreplicaset/NAME (default: all)")
    .addOption(flags.allNamespaces())
    .addOption(flags.selector())
    .addOption(controllers())
    .addOption(flags.takeOver())
    .option("--dry-run", "print what would change, as a diff");
  flags
    .withRenderFlags(reconcile, `the installed controller's, or ${DEFAULT_PICKER_IMAGE}`)
    .addHelpText("after", examples("reconcile -A", "reconcile llama-epp --dry-run"))
    .action(async (name, _, command) =>
      (await import("../reconcile.ts")).reconcileOnce(
        name,
        command.optsWithGlobals(),
        flags.unsetIn(command),
      ),
    );

  const watch = program
    .command("watch")
    .description("keep reconciling, as a controller")
    .addOption(flags.allNamespaces())
    .addOption(namespaces().conflicts("allNamespaces"))
    .addOption(controllers())
    .addOption(flags.takeOver())
    .option(
      "--leader-elect [bool]",
      "of several controllers, let the holder of a Lease do the writing",
      boolean,
    )
    .option(
      "--http-port <port>",
      "serve /healthz, /readyz and /metrics (default: off)",
      flags.integer(0, 65535),
    )
    .option("--bind <address>", "the address to serve them on (default: all)")
    .addOption(flags.logLevel());
  flags
    .withRenderFlags(watch)
    .addHelpText(
      "after",
      examples(
        "watch -n llm",
        "watch -A --picker-image kubectl-epp:dev --leader-elect --http-port 8080",
        "watch --namespaces llm,edge --controllers networkfunctionreplicaset",
      ),
    )
    .action(async (_, command) => (await import("../watch.ts")).watch(command.optsWithGlobals()));
}
