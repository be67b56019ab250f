-- +goose Up
INSERT INTO account (owner, balance) VALUES ('ann', 100), ('bob', 100);
UPDATE account SET balance = balance - 30, note = 'it''s paid 🎉' WHERE owner = 'ann';
UPDATE account SET balance = balance + 30 WHERE owner = 'bob';
INSERT INTO entry (account_id, amount) SELECT id, balance - 100 FROM account;

-- +goose Down
DELETE FROM entry;
