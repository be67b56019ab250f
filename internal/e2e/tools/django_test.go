//go:build tools

package tools

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDjangoMysqlclient(t *testing.T) { testDjango(t, "mysqlclient") }
func TestDjangoPyMySQL(t *testing.T)     { testDjango(t, "pymysql") }

func TestDjangoKeepDBMysqlclient(t *testing.T) { testDjangoKeepDB(t, "mysqlclient") }
func TestDjangoKeepDBPyMySQL(t *testing.T)     { testDjangoKeepDB(t, "pymysql") }

// django is the sample project, with one of the two drivers.
type django struct {
	*app
	python string
}

func newDjango(t *testing.T, db database, bin, driver string) django {
	a := newApp(t, db, "django")
	a.env = append(a.env, "DRIVER="+driver, "DJANGO_SETTINGS_MODULE=settings")
	return django{app: a, python: filepath.Join(bin, "python")}
}

func (d django) manage(args ...string) string {
	d.t.Helper()
	return d.run(d.python, append([]string{"-m", "django"}, args...)...)
}

func testDjango(t *testing.T, driver string) {
	bin := python(t)
	onDatabases(t, func(t *testing.T, db database) {
		d := newDjango(t, db, bin, driver)
		lifecycle{
			create:     func() string { return d.manage("migrate", "bank", "0001") },
			alter:      func() string { return d.manage("migrate") },
			work:       func() string { return d.manage("work") },
			undoAlter:  func() string { return d.manage("migrate", "bank", "0001") },
			undoCreate: func() string { return d.manage("migrate", "bank", "zero") },
		}.check(t, db)
		require.Equal(t, []string{"ann|1"}, db.rows(t, "SELECT username, last_login IS NOT NULL FROM auth_user"))
		require.Equal(t, []string{"1"}, db.rows(t, "SELECT COUNT(*) FROM django_session"))
	})
}

// Django asks for READ COMMITTED, where a count after a lock wait sees what the lock's last holder wrote.
func TestDjangoSellsASeatOnce(t *testing.T) {
	bin := python(t)
	onDatabases(t, func(t *testing.T, db database) {
		d := newDjango(t, db, bin, "mysqlclient")
		d.manage("migrate", "bank")
		output := d.manage("race")
		orders := db.rows(t, "SELECT seat_id, COUNT(*) FROM booking GROUP BY seat_id ORDER BY seat_id")
		require.Equal(t, []string{"1|1", "2|1", "3|1"}, orders, output)
	})
}

// Django tests in the database test_NAME. With --keepdb it goes on when CREATE DATABASE says that this exists.
func testDjangoKeepDB(t *testing.T, driver string) {
	bin := python(t)
	onNamedDatabases(t, [2]string{"test_shop", "test_depot"}, func(t *testing.T, db database) {
		d := newDjango(t, db, bin, driver)
		d.env = append(d.env, "MYSQL_DATABASE="+strings.TrimPrefix(db.login.DBName, "test_"))
		for range 2 { // The second run finds the tables of the first.
			output := d.manage("test", "--keepdb", "--noinput", "--debug-mode") // The last keeps the log of statements on.
			require.Contains(t, output, "Found 3 test(s)")
			require.Equal(t, []string{"2"}, db.rows(t, "SELECT COUNT(*) FROM django_migrations WHERE app = 'bank'"), output)
			require.Empty(t, db.rows(t, "SELECT * FROM account"), output)
		}
	})
}
