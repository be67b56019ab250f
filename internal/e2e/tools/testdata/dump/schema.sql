SET NAMES utf8mb4;

CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL);
INSERT INTO account VALUES (1, 1000), (2, 1000), (3, 1000), (4, 1000);

CREATE TABLE opening (account_id INT PRIMARY KEY, FOREIGN KEY (account_id) REFERENCES account (id));

CREATE TABLE sample (
  id INT PRIMARY KEY,
  words TEXT,
  bytes BLOB,
  exact DECIMAL(30, 10),
  moment DATETIME(6),
  document JSON
);
INSERT INTO sample VALUES
  (1, 'it''s a \\ 🎉', x'00FF275C0A', 12345678901234567890.0123456789, '2024-02-29 23:59:59.123456', '{"a": [1, 2]}'),
  (2, NULL, NULL, NULL, NULL, NULL);

CREATE VIEW newest AS SELECT id, balance FROM account ORDER BY id DESC LIMIT 1;

CREATE TRIGGER record_opening AFTER INSERT ON account FOR EACH ROW INSERT INTO opening VALUES (NEW.id);

CREATE FUNCTION fee(amount BIGINT) RETURNS BIGINT DETERMINISTIC RETURN amount DIV 100;

DELIMITER //
CREATE PROCEDURE open_account(new_id INT, deposit BIGINT)
BEGIN
  INSERT INTO account VALUES (new_id, 0);
  UPDATE account SET balance = deposit WHERE id = new_id;
END//
DELIMITER ;
