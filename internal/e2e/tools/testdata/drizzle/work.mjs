import assert from "node:assert/strict";
import { eq, lt, sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/mysql2";
import config from "./drizzle.config.js";
import { account, entry } from "./schema2.mjs";

const db = drizzle({ connection: config.dbCredentials });
const [ann, bob] = await db.insert(account).values([{ owner: "ann", balance: 100 }, { owner: "bob", balance: 100 }]).$returningId();

async function emptyAccounts(tx) {
  await tx.update(account).set({ balance: 0 });
  throw new Error("changed my mind");
}

await db.transaction(async (tx) => {
  const [{ balance }] = await tx.select().from(account).where(eq(account.id, ann.id)).for("update");
  await tx.update(account).set({ balance: balance - 30, note: "it's paid 🎉" }).where(eq(account.id, ann.id));
  await assert.rejects(tx.transaction(emptyAccounts), /changed my mind/);
  await tx.update(account).set({ balance: sql`${account.balance} + 30` }).where(eq(account.id, bob.id));
  await tx.insert(entry).values([{ accountId: ann.id, amount: -30 }, { accountId: bob.id, amount: 30 }]);
});
await assert.rejects(db.transaction(emptyAccounts), /changed my mind/);
await assert.rejects(db.insert(account).values({ owner: "ann", balance: 1 }), (error) => error.cause.code === "ER_DUP_ENTRY");

const paid = await db
  .select({ note: account.note, balance: account.balance })
  .from(entry)
  .innerJoin(account, eq(account.id, entry.accountId))
  .where(lt(entry.amount, 0));
assert.deepEqual(paid, [{ note: "it's paid 🎉", balance: 70 }]);
await db.$client.end();
