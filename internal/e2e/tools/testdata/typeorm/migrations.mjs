import { Table, TableColumn } from "typeorm";

const id = { name: "id", type: "int", isPrimary: true, isGenerated: true, generationStrategy: "increment" };

export class Create1700000000001 {
  async up(runner) {
    await runner.createTable(new Table({
      name: "account",
      columns: [id, { name: "owner", type: "varchar", length: "40" }, { name: "balance", type: "int" }],
      indices: [{ name: "one_each", columnNames: ["owner"], isUnique: true }],
    }));
  }

  async down(runner) {
    await runner.dropTable("account");
  }
}

export class Alter1700000000002 {
  async up(runner) {
    await runner.addColumn("account", new TableColumn({ name: "note", type: "varchar", isNullable: true }));
    await runner.createTable(new Table({
      name: "entry",
      columns: [id, { name: "account_id", type: "int" }, { name: "amount", type: "int" }],
      foreignKeys: [
        { name: "entry_account", columnNames: ["account_id"], referencedTableName: "account", referencedColumnNames: ["id"] },
      ],
    }));
  }

  async down(runner) {
    await runner.dropTable("entry");
    await runner.dropColumn("account", "note");
  }
}
