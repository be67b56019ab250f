CREATE TABLE stock (sku VARCHAR(32) PRIMARY KEY, available INT NOT NULL);
INSERT INTO stock VALUES ('teapot', 3);
