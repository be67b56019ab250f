import assert from "node:assert/strict";
import { DataTypes, Sequelize, UniqueConstraintError } from "sequelize";
import config from "./config/config.js";

const { INTEGER, STRING } = DataTypes;
const db = new Sequelize({ ...config, define: { freezeTableName: true, timestamps: false } });
const Account = db.define("account", { owner: STRING, balance: INTEGER, note: STRING });
const Entry = db.define("entry", { amount: INTEGER });
Entry.belongsTo(Account, { foreignKey: "account_id" });

const ann = await Account.create({ owner: "ann", balance: 100 });
const [bob] = await Account.findOrCreate({ where: { owner: "bob" }, defaults: { balance: 100 } });

async function emptyAccounts(transaction) {
  await Account.update({ balance: 0 }, { where: {}, transaction });
  throw new Error("changed my mind");
}

await db.transaction(async (transaction) => {
  await ann.reload({ lock: true, transaction });
  await ann.update({ balance: ann.balance - 30, note: "it's paid 🎉" }, { transaction });
  await assert.rejects(db.transaction({ transaction }, emptyAccounts), /changed my mind/);
  await bob.increment({ balance: 30 }, { transaction });
  await Entry.bulkCreate([{ account_id: ann.id, amount: -30 }, { account_id: bob.id, amount: 30 }], { transaction });
});
await assert.rejects(db.transaction(emptyAccounts), /changed my mind/);
await assert.rejects(Account.create({ owner: "ann", balance: 1 }), UniqueConstraintError);

const { count, rows } = await Entry.findAndCountAll({ include: Account, order: ["amount"], limit: 1 });
assert.deepEqual([count, rows[0].account.note, rows[0].account.balance], [2, "it's paid 🎉", 70]);
await db.close();
