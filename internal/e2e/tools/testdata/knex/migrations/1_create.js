exports.up = (knex) =>
  knex.schema.createTable("account", (table) => {
    table.increments();
    table.string("owner", 40).notNullable().unique();
    table.integer("balance").notNullable();
  });

exports.down = (knex) => knex.schema.dropTable("account");
