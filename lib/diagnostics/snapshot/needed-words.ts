// The flags, variables, annotations and command words that checks read. A check that reads another adds it here;
// until then its test cases fail, because each is also judged from a bundle.

/** In lower case and with dashes. */
const NEEDED_NAME = new RegExp(
  [
    "(^|-)(port|host|size|mode|len|length|rank|namespaces?|dtype|backend|plane|connector|level|image)$",
    "^(no-)?(enable|disable)-|^(kv|ec)-(events|transfer)-config|^epp-(pool|config|client-ca|trust|memory)",
    "^(model|model-path|served-model-name|tokenizer|tokenizer-path|nnodes|zmq-endpoint|ssl-certfile|tp|dp|pp|dpl|dpn)$",
    "revision$|chat-template|^(custom-jinja-template|reasoning-effort-map|vllm-use-rust-frontend)",
    "^(nats-server|hf-endpoint|hf-hub-offline|secure-proxy|decoder-use-tls|(fastapi-)?root-path|pythonhashseed)$",
    "^(controllers|cert-path|gatewayclass|gateway-ctlr-name|gateway-api-inference-extension|endpoint-picker-.*)$",
    "^(pool-name|speculative-config)$",
    "^(data-parallel-size-local|dyn-trtllm-model)$",
  ].join("|"),
);

/** Programs, their subcommands and the shell's own commands, by which a command is recognised. */
const KNOWN_WORD = new RegExp(
  [
    "^([\\w./-]*/)?((ba|da|a|k|z)?sh|python[\\d.]*|vllm|sglang|trtllm-serve|llm-d-inference-sim|kubectl-epp|activate)$",
    "^(vllm|sglang|dynamo)\\.[\\w.]+$|^(serve|watch|shim|controller)$",
    "^([\\w./-]*/)?(ray|multi-node-serving\\.sh)$|^(start|leader|worker)$",
    "^(exec|env|export|declare|readonly|local|eval|source|echo|printf|pgrep|pkill|grep|pip3?|which|test)$",
    "^([\\w./-]*/)?(sleep|tail|lmcache(_server|_controller)?|hf|huggingface-cli|bench|run-batch|disaggregated\\w*|mm_embedding_serve|set|cd|mkdir|ulimit)$",
    "^(true|false|[.[\\]]|--)$",
  ].join("|"),
);

const NEEDED_ANNOTATION =
  /^(kubectl-epp\/|inference\.(k8s\.f5\.com|networking\.k8s\.io)\/|meta\.helm\.sh\/|nvidia\.com\/dynamo-discovery-backend$)/;

export function isNeededName(name: string): boolean {
  return NEEDED_NAME.test(name.toLowerCase().replaceAll("_", "-"));
}

export function isNeededAnnotation(key: string): boolean {
  return NEEDED_ANNOTATION.test(key);
}

export type WordRole =
  /** `kept` is a program or a flag, or a value that a check reads. */
  | { is: "kept" | "dropped" | "script" }
  /** `NAME=value` or `--name=value`. */
  | { is: "setting"; name: string };

/** Says what each word of one command is. Call it with the words in order. */
export function wordClassifier(): (word: string) => WordRole {
  let expected: "kept" | "dropped" | "script" = "dropped";
  let isWatch = false;
  return (word) => {
    const before = expected;
    if (word === "--" || (before === "script" && /^-\w+$/.test(word))) return { is: "kept" };
    expected = "dropped";
    if (before === "script") return { is: "script" };

    const [, dashes, name = "", equals] = /^(--?|(?=\w+=))([A-Za-z_][\w.-]*)(=|$)/.exec(word) ?? [];
    if (equals) return { is: "setting", name };
    if (dashes) {
      // Elsewhere -n is the shell's own, as in: echo -n "$PASSWORD".
      const isNeeded = isNeededName(name) || (isWatch && name === "n");
      if (dashes === "-" && /^[a-z]{0,3}c$/.test(name)) expected = "script";
      else if (isNeeded) expected = "kept";
      // Some programs take a password as -pWORD.
      return { is: dashes === "-" && name.length > 4 && !isNeeded ? "dropped" : "kept" };
    }
    if (!KNOWN_WORD.test(word)) {
      return { is: before === "dropped" && /\s--?[a-z]/.test(word) ? "script" : before };
    }
    isWatch ||= word === "watch";
    if (/(^|trtllm-)serve$/.test(word)) expected = "kept";
    if (word === "eval") expected = "script";
    return { is: "kept" };
  };
}
