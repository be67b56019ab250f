import { int, mysqlTable, varchar } from "drizzle-orm/mysql-core";

export const account = mysqlTable("account", {
  id: int().primaryKey().autoincrement(),
  owner: varchar({ length: 40 }).notNull().unique(),
  balance: int().notNull(),
});
