const QUANTITY = /^(\d+(?:\.\d+)?)(?:([kMGT])|([KMGT])i)?$/;

/** NaN unless the value is a number or a Kubernetes quantity. */
export function parseQuantity(value: unknown): number {
  const [, number, decimal = " ", binary = " "] = QUANTITY.exec(String(value)) ?? [];
  return Number(number) * 1000 ** " kMGT".indexOf(decimal) * 1024 ** " KMGT".indexOf(binary);
}
