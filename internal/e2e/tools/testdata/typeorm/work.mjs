import assert from "node:assert/strict";
import source from "./source.mjs";

const { manager: db } = await source.initialize();
const [ann, bob] = await db.save("account", [{ owner: "ann", balance: 100 }, { owner: "bob", balance: 100 }]);

async function emptyAccounts(tx) {
  await tx.updateAll("account", { balance: 0 });
  throw new Error("changed my mind");
}

await db.transaction(async (tx) => {
  const { balance } = await tx.findOne("account", { where: { id: ann.id }, lock: { mode: "pessimistic_write" } });
  await tx.save("account", { id: ann.id, balance: balance - 30, note: "it's paid 🎉" });
  await assert.rejects(tx.transaction(emptyAccounts), /changed my mind/);
  await tx.increment("account", { id: bob.id }, "balance", 30);
  await tx.insert("entry", [{ account: ann, amount: -30 }, { account: bob, amount: 30 }]);
});
await assert.rejects(db.transaction(emptyAccounts), /changed my mind/);
await assert.rejects(db.insert("account", { owner: "ann", balance: 1 }), { code: "ER_DUP_ENTRY" });

const [[first], count] = await db.findAndCount("entry", { relations: { account: true }, order: { amount: "ASC" }, take: 1 });
assert.deepEqual([count, first.account.note, first.account.balance], [2, "it's paid 🎉", 70]);
await source.destroy();
