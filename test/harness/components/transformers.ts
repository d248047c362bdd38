import { fromPip } from "../installers.ts";

// Without torch it still has its tokenizers.
export default {
  provides: ["transformers/__init__.py"],
  ...fromPip("transformers-5.27", ["transformers==5.27.*", "jinja2"]),
};
