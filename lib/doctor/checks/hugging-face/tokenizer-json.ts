import { type Check, specPath } from "../../check.ts";
import { byHand } from "../../shell.ts";
import { whenLoadFailed } from "./loading.ts";
import { pin, usesHub, wantedName } from "./source.ts";

export const tokenizerJson: Check = {
  code: "EPP307",
  severity: "error",
  claim: "The tokenizer has a usable tokenizer.json",
  explanation:
    "The picker needs tokenizer.json. Repositories with only SentencePiece, tiktoken, Mistral or GGUF files have none, and neither has an adapter. No token helps: pin a repository of the same model that has one, such as its base.",
  causedBy: ["EPP309"],
  run: (gathered) =>
    whenLoadFailed(gathered, ["no_tokenizer_json", "invalid_files"], ({ reason, effect }) => {
      const isRemote = usesHub(gathered);
      const place = isRemote ? (wantedName(gathered) ?? "The repository") : gathered.spec.tokenizer.path;
      return {
        path: specPath(isRemote ? "tokenizer.name" : "tokenizer.path"),
        message: `${place} has no ${reason === "invalid_files" ? "usable " : ""}tokenizer.json, ${effect}`,
        fix: isRemote
          ? pin(gathered, undefined, "a repository of the same model that has a tokenizer.json")
          : [byHand("point spec.tokenizer.path at the folder that holds the model's tokenizer.json")],
      };
    }),
};
