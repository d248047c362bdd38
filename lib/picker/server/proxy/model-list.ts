import type { ListedModel } from "./identify.ts";

/** An entry that both OpenAI's and Anthropic's clients can read. */
export function describeModel(model: ListedModel): object {
  const created = new Date(1000 * Number(model.created)).getTime() || 0;
  return {
    ...model,
    object: "model",
    type: "model",
    display_name: model.id,
    created_at: new Date(created).toISOString(),
  };
}

export function describeModels(models: readonly ListedModel[]): object {
  const [first_id = null, last_id = null] = [models[0]?.id, models.at(-1)?.id];
  return { object: "list", data: models.map(describeModel), has_more: false, first_id, last_id };
}
