/** One thing about a model server, and where it was found. Without a value, `from` says why it is not known. */
export interface EngineSetting<T> {
  value?: T;
  from: string;
  /** Nothing sets it, so this is what the engine usually does. Some models and hardware change that. */
  isDefault?: boolean;
}

export function byDefault<T>(value: T, from: string): EngineSetting<T> {
  return { value, from, isDefault: true };
}

/** `convert` gives undefined for a value that makes no sense. */
export function mapSetting<T, U>(
  setting: EngineSetting<T>,
  convert: (value: T) => U | undefined,
): EngineSetting<U> {
  if (setting.value === undefined) return { from: setting.from };
  const value = convert(setting.value);
  return value === undefined
    ? { from: `${setting.from} has a value that is not understood` }
    : { ...setting, value };
}

export function asInteger(setting: EngineSetting<string>): EngineSetting<number> {
  return mapSetting(setting, (text) => (/^-?\d{1,9}$/.test(text.trim()) ? Number(text) : undefined));
}
