import { expect, test } from "bun:test";
import { fewestPods, highestSpeed } from "./speed-search.ts";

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

test.each([3, 12, 18, 40])("from a guess of %d pods, it passes over sizes that fail by chance", (guess) => {
  const attempt = (pods) =>
    pods >= 17 || pods === 13 || pods === 14 ? { result: pods } : { isNear: pods > 9 };
  expect(fewestPods(guess, 64, attempt)).toEqual({ pods: 13, result: 13 });
});

test("the fewest pods are exact up to 100, and no size is replayed twice", () => {
  for (const guess of [2, 7, 50]) {
    for (let needed = 1; needed <= 100; needed++) {
      const tried = [];
      const found = fewestPods(guess, 100, (pods) => {
        tried.push(pods);
        return pods >= needed ? { result: true } : {};
      });
      expect(found.pods).toBe(needed);
      expect(tried).toEqual([...new Set(tried)]);
    }
  }
  expect(fewestPods(2, 100, (pods) => (pods > 100 ? { result: true } : {}))).toBeUndefined();
});
