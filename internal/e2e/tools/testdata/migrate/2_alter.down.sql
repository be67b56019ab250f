DROP TABLE entry;
ALTER TABLE account DROP note;
