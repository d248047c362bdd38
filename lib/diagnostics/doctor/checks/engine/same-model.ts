import { objectOf } from "../../../snapshot/inventory.ts";
import { PASS, type ServingCheck, SKIP, specPath } from "../../check.ts";
import { editByHand } from "../../shell.ts";
import { serversOf } from "./servers.ts";

export const sameModel: ServingCheck = {
  code: "EPP410",
  severity: "warning",
  claim: "The pool's pods serve the same model",
  explanation:
    "The picker takes every pod of a pool to be able to answer every request. If the selector catches two models, a request can land on a pod that answers 404. Servers agree when they share a name among --served-model-name.",
  run(snapshot) {
    const pool = objectOf(snapshot.pool);
    const named = serversOf(snapshot).flatMap(({ name, settings }) => {
      const models = settings?.servedNames.value;
      return models ? [{ name, models }] : [];
    });
    if (!pool || named.length < 2) return SKIP;
    if (named[0]?.models.some((model) => named.every(({ models }) => models.includes(model)))) return PASS;
    return {
      object: pool,
      path: specPath("selector"),
      message: "The pool's pods serve different models, so some requests reach a pod that refuses them",
      evidence: named.map(({ name, models }) => `${name} serves ${models.join(", ")}`),
      fix: editByHand(pool, "narrow the selector to one model, and give the other a pool of its own:"),
    };
  },
};
