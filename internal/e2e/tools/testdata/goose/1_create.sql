-- +goose Up
CREATE TABLE account (id INT AUTO_INCREMENT PRIMARY KEY, owner VARCHAR(40) NOT NULL UNIQUE, balance INT NOT NULL);

-- +goose Down
DROP TABLE account;
