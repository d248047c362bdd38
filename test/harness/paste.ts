// Does to a Scene's objects what pasting a fix would do to a cluster's.
import { parse } from "unbash";
import { displayName } from "../../lib/cluster/kube/objects.ts";
import { Environment } from "../../lib/diagnostics/workload/environment.ts";
import { expandFields } from "../../lib/diagnostics/workload/words.ts";
import { setEnv } from "./scene-engines.ts";

const PATCH = /^kubectl (-n \S+ )?(patch|set env) [^$]*$/;

/** Returns false, and changes nothing, unless every command of the fix is a patch or sets a variable. */
export function paste(scene, fix) {
  const lines = fix.split("\n").filter((line) => !line.startsWith("#"));
  if (lines.length === 0 || !lines.every((line) => PATCH.test(line))) return false;
  for (const line of lines) {
    const { name, args } = parse(line).commands[0].command;
    const words = [name, ...args].flatMap((word) => expandFields(word, new Environment()));
    const target = words.find((word) => word.includes("/")).replace(/\.v\d\w*(?=\.)/, "");
    const object = scene.objects().find((each) => displayName(each) === target);
    const [container, last] = words.slice(-2);
    if (words.includes("--type=json")) for (const operation of JSON.parse(last)) jsonPatch(object, operation);
    else if (words.includes("patch")) mergePatch(object, JSON.parse(last));
    else {
      const { containers, initContainers = [] } = object.spec.template.spec;
      const [, variable, value] = /^(\w+)=(.*)$/s.exec(last);
      setEnv(
        [...containers, ...initContainers].find(({ name }) => name === container),
        variable,
        value,
      );
    }
  }
  return true;
}

function jsonPatch(object, { op, path, value }) {
  const steps = path.split("/").map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  const key = steps.pop();
  const parent = steps.slice(1).reduce((node, step) => node[step], object);
  if (op !== "add" && !(key in parent)) throw new Error(`nothing is at ${path}`);
  if (op === "test") {
    if (!Bun.deepEquals(parent[key], value)) throw new Error(`${path} has another value`);
  } else if (Array.isArray(parent)) {
    parent.splice(
      key === "-" ? parent.length : key,
      op === "add" ? 0 : 1,
      ...(op === "remove" ? [] : [value]),
    );
  } else if (op === "remove") delete parent[key];
  else parent[key] = value;
}

function mergePatch(object, change) {
  for (const [key, value] of Object.entries(change)) {
    if (value === null) delete object[key];
    else if (typeof value !== "object" || Array.isArray(value)) object[key] = value;
    else {
      object[key] ??= {};
      mergePatch(object[key], value);
    }
  }
}
