exports.up = (schema, { INTEGER, STRING }) =>
  schema.sequelize.transaction(async (transaction) => {
    await schema.addColumn("account", "note", STRING, { transaction });
    const columns = {
      id: { type: INTEGER, primaryKey: true, autoIncrement: true },
      account_id: { type: INTEGER, allowNull: false, references: { model: "account", key: "id" } },
      amount: { type: INTEGER, allowNull: false },
    };
    await schema.createTable("entry", columns, { transaction });
  });

exports.down = async (schema) => {
  await schema.dropTable("entry");
  await schema.removeColumn("account", "note");
};
