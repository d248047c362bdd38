/** An InferenceModelRewrite that was found valid. */
export interface Rewrite {
  name: string;
  rules: readonly {
    /** The models that the rule is for. Without any, it is for all. */
    models?: readonly string[];
    /** Each is drawn in proportion to its weight, which defaults to 1. */
    targets: readonly { model: string; weight?: number }[];
  }[];
}

type Rule = Pick<Rewrite["rules"][number], "targets"> & { rewrite: string };

/** A rule that names the model beats one for all models. Otherwise the earlier resource and rule win. */
export class Rewriter {
  readonly #named = new Map<string, Rule>();
  readonly #forAll: Rule | undefined;

  constructor(oldestFirst: readonly Rewrite[]) {
    for (const { name, rules } of oldestFirst) {
      for (const { models = [], targets } of rules) {
        const rule = { rewrite: name, targets };
        if (models.length === 0) this.#forAll ??= rule;
        for (const model of models) this.#named.getOrInsert(model, rule);
      }
    }
  }

  /** Whether a rule is for this model by name. */
  names(model: string): boolean {
    return this.#named.has(model);
  }

  /** `draw` is from 0 to 1. Undefined if no rule gives the model a target. */
  apply(model: string, draw: number): { rewrite: string; model: string } | undefined {
    const rule = this.#named.get(model) ?? this.#forAll;
    if (!rule) return undefined;
    let left = draw * rule.targets.reduce((sum, { weight = 1 }) => sum + weight, 0);
    for (const { model: target, weight = 1 } of rule.targets) {
      left -= weight;
      if (left < 0) return { rewrite: rule.rewrite, model: target };
    }
    return undefined;
  }
}
