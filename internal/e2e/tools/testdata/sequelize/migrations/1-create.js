exports.up = (schema, { INTEGER, STRING }) =>
  schema.createTable("account", {
    id: { type: INTEGER, primaryKey: true, autoIncrement: true },
    owner: { type: STRING(40), allowNull: false, unique: true },
    balance: { type: INTEGER, allowNull: false },
  });

exports.down = (schema) => schema.dropTable("account");
