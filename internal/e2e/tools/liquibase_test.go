//go:build tools

package tools

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLiquibase(t *testing.T) {
	need(t, "java", "openjdk")
	script := filepath.Join(npm(t, "liquibase", "liquibase@4.28.1"), "liquibase/dist/liquibase/liquibase")
	onDatabases(t, func(t *testing.T, db database) {
		a := newApp(t, db, "liquibase")
		a.env = append(a.env,
			// Liquibase ships MariaDB's driver, which needs the option for caching_sha2_password without TLS.
			"LIQUIBASE_COMMAND_URL=jdbc:mariadb://"+db.login.Addr+"/"+db.login.DBName+"?allowPublicKeyRetrieval=true",
			"LIQUIBASE_COMMAND_USERNAME="+db.login.User,
			"LIQUIBASE_COMMAND_PASSWORD="+db.login.Passwd,
			"LIQUIBASE_COMMAND_CHANGELOG_FILE=changelog.yaml",
			"JAVA_OPTS=-XX:TieredStopAtLevel=1",
		)
		lifecycle{
			create:     a.step("bash", script, "update-count", "1"),
			alter:      a.step("bash", script, "update-count", "1"),
			work:       a.step("bash", script, "update"),
			undoAlter:  a.step("bash", script, "rollback-count", "2"),
			undoCreate: a.step("bash", script, "rollback-count", "1"),
		}.check(t, db)
		require.Equal(t, []string{"0"}, db.rows(t, "SELECT LOCKED + 0 FROM DATABASECHANGELOGLOCK"))
	})
}
