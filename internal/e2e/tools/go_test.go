//go:build tools

package tools

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// buildGo builds a program at the version that testdata/go/go.mod names.
func buildGo(t *testing.T, pkg, tags string) string {
	program := filepath.Join(t.TempDir(), filepath.Base(pkg))
	cmd := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-tags", tags, "-o", program, pkg)
	cmd.Dir = "testdata/go"
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return program
}

func TestGORM(t *testing.T) {
	bank := buildGo(t, "./gorm", "")
	onDatabases(t, func(t *testing.T, db database) {
		a := newApp(t, db, "go/gorm")
		a.env = append(a.env, "DSN="+db.login.FormatDSN()+"?parseTime=true")
		lifecycle{
			create:     a.step(bank, "create"),
			alter:      a.step(bank, "alter"),
			work:       a.step(bank, "work"),
			undoAlter:  a.step(bank, "undo-alter"),
			undoCreate: a.step(bank, "undo-create"),
		}.check(t, db)
	})
}

func TestGoose(t *testing.T) {
	const onlyMySQL = "no_azuresql no_clickhouse no_libsql no_mssql no_postgres no_sqlite3 no_vertica no_ydb"
	goose := buildGo(t, "github.com/pressly/goose/v3/cmd/goose", onlyMySQL)
	onDatabases(t, func(t *testing.T, db database) {
		a := newApp(t, db, "goose")
		a.env = append(a.env, "GOOSE_DRIVER=mysql", "GOOSE_DBSTRING="+db.login.FormatDSN()+"?parseTime=true")
		lifecycle{
			create:     a.step(goose, "-v", "up-by-one"),
			alter:      a.step(goose, "-v", "up-by-one"),
			work:       a.step(goose, "-v", "up"),
			undoAlter:  a.step(goose, "-v", "down-to", "1"),
			undoCreate: a.step(goose, "-v", "down"),
		}.check(t, db)
	})
}

func TestGolangMigrate(t *testing.T) {
	migrate := buildGo(t, "github.com/golang-migrate/migrate/v4/cmd/migrate", "mysql")
	onDatabases(t, func(t *testing.T, db database) {
		a := newApp(t, db, "migrate")
		step := func(args ...string) func() string {
			return a.step(migrate, append([]string{"-path", ".", "-database", "mysql://" + db.login.FormatDSN()}, args...)...)
		}
		lifecycle{
			create:     step("up", "1"),
			alter:      step("up", "1"),
			work:       step("up"),
			undoAlter:  step("goto", "1"),
			undoCreate: step("down", "-all"),
		}.check(t, db)
	})
}
