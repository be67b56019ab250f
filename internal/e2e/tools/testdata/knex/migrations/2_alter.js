exports.up = (knex) =>
  knex.schema
    .alterTable("account", (table) => table.string("note"))
    .createTable("entry", (table) => {
      table.increments();
      table.integer("account_id").unsigned().notNullable().references("account.id");
      table.integer("amount").notNullable();
    });

exports.down = (knex) => knex.schema.dropTable("entry").alterTable("account", (table) => table.dropColumn("note"));
