import { expect, test } from "bun:test";
import { ownTurn } from "./own-turn.ts";

test("other work runs between any two steps, and a job ends before the next begins", async () => {
  const order = [];
  const job = async (name) => {
    for (const step of ["first", "later"]) {
      await ownTurn(step);
      order.push(`${name} ${step}`);
    }
  };
  const jobs = Promise.all([job("a"), job("b")]);
  while (!order.includes("b later")) {
    await new Promise(setImmediate);
    order.push("other");
  }
  await jobs;
  const seen = order.join().replace(/(,other)+/g, ",other");
  expect(seen).toBe("a first,other,a later,other,b first,other,b later,other");
});
