//go:build tools

package tools

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMariaDBDump(t *testing.T)                  { testDump(t, mariaDBPrograms(t)) }
func TestMariaDBDumpSingleTransaction(t *testing.T) { testDumpUnderTransfers(t, mariaDBPrograms(t)) }

// MySQL 9's client has caching_sha2_password built in. mysql_native_password is a plugin that many installs lack.
func TestMySQL9Client(t *testing.T) {
	p := mySQLPrograms(t, "9.7")
	p.flags = []string{"--plugin-dir", t.TempDir()}
	onDatabases(t, func(t *testing.T, db database) {
		output := p.execute(t, db, `
			CREATE TABLE account (id INT PRIMARY KEY, balance INT);
			BEGIN; INSERT INTO account VALUES (1, 70), (2, 130); COMMIT;
			BEGIN; DELETE FROM account; ROLLBACK;
			SELECT DATABASE(), SUM(balance) FROM account;`)
		require.Equal(t, db.login.DBName+"\t200\n", output)
		require.Equal(t, []string{"1|70", "2|130"}, db.rows(t, "SELECT * FROM account ORDER BY id"))
	})
}
