import { displayName, type KubeObject } from "../../cluster/kube/objects.ts";
import type { Path } from "../../core/schema/problem.ts";

/** Shell text in which every value is quoted. It is finished with the flags that choose the cluster. */
export type Shell = (connection: readonly string[]) => string;

type Value = string | number | Shell | readonly (string | number)[];

export function quote(word: string): string {
  // zsh expands a word that starts with "=".
  return /^(?!=)[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** A command. Its literal text is shell, so `"$HF_TOKEN"` works; a value is one word, and a list is several. */
export function sh(literals: TemplateStringsArray, ...values: Value[]): Shell {
  return (connection) => {
    const words = values.map((value) =>
      typeof value === "function"
        ? value(connection)
        : [value]
            .flat()
            .map((word) => quote(String(word)))
            .join(" "),
    );
    return String.raw({ raw: literals }, ...words);
  };
}

/** A step that no command can take. It is a comment, so that the whole fix still pastes. */
export function byHand(advice: string): Shell {
  return () => `# ${advice.replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, " ")}`;
}

/** A command that could stop traffic. Pasting the fix must not run it. */
export function commentedOut(command: Shell): Shell {
  return (connection) => byHand(command(connection).replace(/^# /, ""))(connection);
}

/** `kubectl`, aimed at the cluster that was examined. */
export function kubectl(namespace?: string): Shell {
  return withConnection(["kubectl"], namespace);
}

export function kubectlEpp(namespace?: string): Shell {
  return withConnection(["kubectl", "epp"], namespace);
}

export function helm(namespace?: string): Shell {
  return (connection) =>
    withConnection(
      ["helm"],
      namespace,
    )(connection.map((word) => (word === "--context" ? "--kube-context" : word)));
}

function withConnection(program: string[], namespace: string | undefined): Shell {
  return (connection) =>
    [...program, ...connection, ...(namespace ? ["-n", namespace] : [])].map(quote).join(" ");
}

/** `kubectl VERB KIND/NAME`, in the object's namespace. */
export function on(object: KubeObject, ...verb: string[]): Shell {
  return sh`${kubectl(object.metadata.namespace)} ${verb} ${displayName(object)}`;
}

/** A merge patch replaces a list whole. Only built-in kinds take a strategic one. */
export function patch(
  object: KubeObject,
  change: object,
  type: "merge" | "strategic" | "json" = "merge",
): Shell {
  return sh`${on(object, "patch")} --type=${type} -p ${JSON.stringify(change)}`;
}

/** A merge patch in which each value `$NAME` is read from that shell variable, for what only the user knows. */
export function patchFromVariables(object: KubeObject, change: object): Shell {
  const json = quote(JSON.stringify(change)).replace(/"\$([A-Z_]+)"/g, (_, name) => `"'"\${${name}:?}"'"`);
  return sh`${on(object, "patch")} --type=merge -p ${() => json}`;
}

export function pointerTo(path: Path): string {
  return path.map((step) => `/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

/** Sets one field, which may be inside a list. */
export function setField(object: KubeObject, path: Path, value: unknown): Shell {
  return patch(
    object,
    [{ op: typeof path.at(-1) === "number" ? "replace" : "add", path: pointerTo(path), value }],
    "json",
  );
}

export function apply(manifest: KubeObject & { spec?: object }): Shell {
  return sh`printf %s ${JSON.stringify(manifest)} | ${kubectl(manifest.metadata.namespace)} apply -f -`;
}

export function editByHand(object: KubeObject, advice: string): Shell[] {
  return [byHand(advice), on(object, "edit")];
}
