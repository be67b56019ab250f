databaseChangeLog:
  - changeSet:
      id: create
      author: bank
      changes:
        - createTable:
            tableName: account
            columns:
              - column: {name: id, type: int, autoIncrement: true, constraints: {primaryKey: true}}
              - column: {name: owner, type: varchar(40), constraints: {nullable: false, unique: true}}
              - column: {name: balance, type: int, constraints: {nullable: false}}

  - changeSet:
      id: alter
      author: bank
      preConditions:
        - columnExists: {tableName: account, columnName: balance}
      changes:
        - addColumn:
            tableName: account
            columns:
              - column: {name: note, type: varchar(255)}
        - createTable:
            tableName: entry
            columns:
              - column: {name: id, type: int, autoIncrement: true, constraints: {primaryKey: true}}
              - column: {name: account_id, type: int, constraints: {foreignKeyName: entry_account, references: account(id)}}
              - column: {name: amount, type: int}

  - changeSet:
      id: work
      author: bank
      preConditions:
        - foreignKeyConstraintExists: {foreignKeyTableName: entry, foreignKeyName: entry_account}
      changes:
        - sql:
            sql: |
              INSERT INTO account (owner, balance) VALUES ('ann', 100), ('bob', 100);
              UPDATE account SET balance = balance - 30, note = 'it''s paid 🎉' WHERE owner = 'ann';
              UPDATE account SET balance = balance + 30 WHERE owner = 'bob';
              INSERT INTO entry (account_id, amount) SELECT id, balance - 100 FROM account;
      rollback:
        - delete: {tableName: entry}
