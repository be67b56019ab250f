package tools

import (
	"path/filepath"
	"testing"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestSQLAlchemy(t *testing.T) {
	bin := python(t)
	alembic := filepath.Join(bin, "alembic")
	driver := "mysqldb"
	if mysqld.Shared(t).MariaDB() {
		driver = "pymysql" // conda-forge builds mysqlclient on MySQL 9's library, which cannot log in to MariaDB.
	}
	onDatabases(t, func(t *testing.T, db database) {
		a := newApp(t, db, "sqlalchemy")
		a.env = append(a.env, "DRIVER="+driver)
		lifecycle{
			create: a.step(alembic, "upgrade", "+1"),
			alter: func() string {
				a.run(alembic, "upgrade", "head")
				return a.run(alembic, "check") // Fails unless the tables that it reads back match the models.
			},
			work:       a.step(filepath.Join(bin, "python"), "work.py"),
			undoAlter:  a.step(alembic, "downgrade", "-1"),
			undoCreate: a.step(alembic, "downgrade", "base"),
		}.check(t, db)
	})
}
