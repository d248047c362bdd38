import type { Check } from "../../check.ts";
import { access } from "./access.ts";
import { download } from "./download.ts";
import { localPath } from "./local-path.ts";
import { rendererAnswers, rendererNeeded } from "./renderer.ts";
import { repository } from "./repository.ts";
import { requestedName } from "./requested-name.ts";
import { sameRendering } from "./same-rendering.ts";
import { sameTokenizer } from "./same-tokenizer.ts";
import { tokenAccepted } from "./token-accepted.ts";
import { tokenCurrent } from "./token-current.ts";
import { tokenNeeded } from "./token-needed.ts";
import { tokenPresent } from "./token-present.ts";
import { tokenShape } from "./token-shape.ts";
import { tokenized } from "./tokenized.ts";
import { tokenizerJson } from "./tokenizer-json.ts";

export const HUGGING_FACE_CHECKS: readonly Check[] = [
  tokenPresent,
  tokenShape,
  tokenCurrent,
  tokenAccepted,
  access,
  repository,
  tokenizerJson,
  download,
  localPath,
  sameTokenizer,
  requestedName,
  tokenized,
  tokenNeeded,
  sameRendering,
  rendererNeeded,
  rendererAnswers,
];
