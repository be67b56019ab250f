import { DataSource, EntitySchema } from "typeorm";
import { Alter1700000000002, Create1700000000001 } from "./migrations.mjs";

const { env } = process;
const id = { type: "int", primary: true, generated: true };

const account = new EntitySchema({
  name: "account",
  columns: { id, owner: { type: "varchar", length: 40 }, balance: { type: "int" }, note: { type: "varchar", nullable: true } },
  indices: [{ name: "one_each", columns: ["owner"], unique: true }],
});

const entry = new EntitySchema({
  name: "entry",
  columns: { id, amount: { type: "int" } },
  relations: {
    account: {
      type: "many-to-one",
      target: "account",
      nullable: false,
      joinColumn: { name: "account_id", foreignKeyConstraintName: "entry_account" },
    },
  },
});

export default new DataSource({
  type: "mysql",
  host: env.MYSQL_HOST,
  port: Number(env.MYSQL_TCP_PORT),
  username: env.MYSQL_USER,
  password: env.MYSQL_PWD,
  database: env.MYSQL_DATABASE,
  entities: [account, entry],
  migrations: [Create1700000000001, Alter1700000000002].slice(0, Number(env.RELEASE)),
});
