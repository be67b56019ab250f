import { int, mysqlTable, varchar } from "drizzle-orm/mysql-core";

export const account = mysqlTable("account", {
  id: int().primaryKey().autoincrement(),
  owner: varchar({ length: 40 }).notNull().unique(),
  balance: int().notNull(),
  note: varchar({ length: 255 }),
});

export const entry = mysqlTable("entry", {
  id: int().primaryKey().autoincrement(),
  accountId: int("account_id").notNull().references(() => account.id),
  amount: int().notNull(),
});
