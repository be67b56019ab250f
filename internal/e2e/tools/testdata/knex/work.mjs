import assert from "node:assert/strict";
import knex from "knex";
import config from "./knexfile.js";

const db = knex(config);
const [ann] = await db("account").insert({ owner: "ann", balance: 100 });
const [bob] = await db("account").insert({ owner: "bob", balance: 100 });

async function emptyAccounts(tx) {
  await tx("account").update({ balance: 0 });
  throw new Error("changed my mind");
}

await db.transaction(async (tx) => {
  const { balance } = await tx("account").where({ id: ann }).forUpdate().first();
  await tx("account").where({ id: ann }).update({ balance: balance - 30, note: "it's paid 🎉" });
  await assert.rejects(tx.transaction(emptyAccounts), /changed my mind/);
  await tx("account").where({ id: bob }).increment("balance", 30);
  await tx("entry").insert([{ account_id: ann, amount: -30 }, { account_id: bob, amount: 30 }]);
});
await assert.rejects(db.transaction(emptyAccounts), /changed my mind/);
await assert.rejects(db("account").insert({ owner: "ann", balance: 1 }), { code: "ER_DUP_ENTRY" });

const paid = await db("entry").join("account", "account.id", "account_id").where("amount", "<", 0).select("note", "balance");
assert.deepEqual(paid, [{ note: "it's paid 🎉", balance: 70 }]);
assert.deepEqual(Object.keys(await db("entry").columnInfo()).sort(), ["account_id", "amount", "id"]);
await db.destroy();
