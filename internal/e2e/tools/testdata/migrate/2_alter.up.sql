ALTER TABLE account ADD note VARCHAR(255);
CREATE TABLE entry (
  id INT AUTO_INCREMENT PRIMARY KEY,
  account_id INT NOT NULL,
  amount INT NOT NULL,
  FOREIGN KEY (account_id) REFERENCES account (id)
);
