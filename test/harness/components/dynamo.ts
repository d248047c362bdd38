import { fromPip } from "../installers.ts";

// For its mocker and frontend. Later releases need a simulator that has to be built from source.
export default {
  provides: ["dynamo/mocker"],
  ...fromPip("dynamo-1.4", ["--only-binary=:all:", "ai-dynamo==1.4.2"]),
};
