import { expect, test } from "bun:test";
import { highestSpeed } from "./speed-search.ts";

test.each([0.3, 1, 2.2, 9])("from a guess of %d, it passes over speeds that fail by chance", (guess) => {
  const attempt = (speed) => {
    if (speed <= 2 || (speed > 2.5 && speed <= 3)) return { result: speed };
    return { isNear: speed < 4 };
  };
  const { speed, result } = highestSpeed(guess, attempt);
  expect(speed).toBeWithin(3 / 1.01, 3.0001);
  expect(result).toBe(speed);
});

test("above a clear failure, it tries nothing more", () => {
  const tried = [];
  highestSpeed(1, (speed) => {
    tried.push(speed);
    return speed <= 1.05 ? { result: true } : {};
  });
  expect(Math.max(...tried)).toBe(1.08);
  expect(tried).toHaveLength(5);
});

test("it ends where every speed passes, fails or nearly passes", () => {
  expect(highestSpeed(1, () => ({ result: true }))).toMatchObject({ isLowerBound: true });
  expect(highestSpeed(1, () => ({}))).toBeUndefined();
  expect(highestSpeed(1, () => ({ isNear: true }))).toBeUndefined();
});
