import { type Check, specPath } from "../../check.ts";
import { byHand, patchFromVariables } from "../../shell.ts";
import { whenLoadFailed } from "./loading.ts";
import { pin, usesHub, wantedName } from "./source.ts";

export const tokenizerJson: Check = {
  code: "EPP307",
  severity: "error",
  claim: "The tokenizer has a usable tokenizer.json",
  explanation:
    "The picker needs tokenizer.json. Repositories with only SentencePiece, tiktoken, Mistral or GGUF files have none, and neither has an adapter. No token helps: pin a repository of the same model that has one, such as its base.",
  causedBy: ["EPP309"],
  run: (snapshot) =>
    whenLoadFailed(snapshot, ["no_tokenizer_json", "invalid_files"], ({ reason, effect }) => {
      const isRemote = usesHub(snapshot);
      const place = isRemote ? (wantedName(snapshot) ?? "The repository") : snapshot.spec.tokenizer.path;
      return {
        path: specPath(isRemote ? "tokenizer.name" : "tokenizer.path"),
        message: `${place} has no ${reason === "invalid_files" ? "usable " : ""}tokenizer.json, ${effect}`,
        fix: isRemote
          ? pin(snapshot, undefined, "a repository of the same model that has a tokenizer.json")
          : [
              byHand("Set FOLDER to the one that holds the model's tokenizer.json."),
              patchFromVariables(snapshot.epp, { spec: { tokenizer: { path: "$FOLDER" } } }),
            ],
      };
    }),
};
