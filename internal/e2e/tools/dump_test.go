package tools

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

// What testdata/dump/schema.sql puts in each database.
const (
	accountsEach = 4
	moneyEach    = 4000
)

func TestMysqldump(t *testing.T)                  { testDump(t, serversOwnPrograms(t)) }
func TestMysqldumpSingleTransaction(t *testing.T) { testDumpUnderTransfers(t, serversOwnPrograms(t)) }

// programs are a command-line client and the dump program that comes with it.
type programs struct {
	client, dump string
	env, flags   []string
}

func serversOwnPrograms(t *testing.T) programs {
	server := mysqld.Shared(t)
	if server.MariaDB() {
		return mariaDBPrograms(t)
	}
	var series string
	require.NoError(t, server.Admin().QueryRow("SELECT SUBSTRING_INDEX(VERSION(), '.', 2)").Scan(&series))
	return mySQLPrograms(t, series)
}

func mySQLPrograms(t *testing.T, version string) programs {
	bin := conda(t, "mysql", "mysql-client="+version)
	return programs{client: filepath.Join(bin, "mysql"), dump: filepath.Join(bin, "mysqldump")}
}

func mariaDBPrograms(t *testing.T) programs {
	core, rest := debian(t, "mariadb-client-core"), debian(t, "mariadb-client")
	return programs{
		client: filepath.Join(core, "usr/bin/mariadb"),
		dump:   filepath.Join(rest, "usr/bin/mariadb-dump"),
		env:    []string{libraryPath(t, core)},
		flags:  []string{"--plugin-dir", findDependency(t, core, "usr/lib/*-linux-*/libmariadb3/plugin")},
	}
}

// run runs one of the programs as the database's user, without the option files of this machine.
func (p programs) run(t *testing.T, db database, input, program string, args ...string) string {
	t.Helper()
	a := newApp(t, db, "dump")
	a.env = append(a.env, p.env...)
	host, port := db.hostAndPort(t)
	login := []string{"--no-defaults", "--protocol=tcp", "--host", host, "--port", port, "--user", db.login.User}
	return a.feed(input, program, slices.Concat(login, p.flags, args)...)
}

// execute pipes a script into the client, and gives the rows of its results.
func (p programs) execute(t *testing.T, db database, script string) string {
	t.Helper()
	return p.run(t, db, script, p.client, "--skip-column-names", db.login.DBName)
}

func (p programs) loadSchema(t *testing.T, db database) {
	t.Helper()
	script, err := os.ReadFile("testdata/dump/schema.sql")
	require.NoError(t, err)
	p.execute(t, db, string(script))
}

// emptyTwin is a site of the same kind on a new server, since MySQL refuses a dump whose GTIDs it has already.
func (s *site) emptyTwin(t *testing.T) *site {
	server := startServer(t)
	if s.gateway {
		return newGatewaySite(t, usualNames, server, server)
	}
	return newPlainSite(t, usualNames, server)
}

func testDump(t *testing.T, p programs) {
	onDatabases(t, func(t *testing.T, source database) {
		p.loadSchema(t, source)
		dump := p.run(t, source, "", p.dump, "--routines", source.login.DBName)
		require.NotContains(t, dump, "_lockstep_")

		target := source.site.emptyTwin(t).databases[slices.Index(usualNames[:], source.login.DBName)]
		p.execute(t, target, dump)
		require.Equal(t, source.rows(t, "SELECT * FROM account"), target.rows(t, "SELECT * FROM account"))
		p.checkRestored(t, target)
	})
}

// checkRestored reads the awkward values back, and uses the view, the trigger and the routines.
func (p programs) checkRestored(t *testing.T, db database) {
	t.Helper()
	samples := db.rows(t, "SELECT words, HEX(bytes), exact, moment, JSON_EXTRACT(document, '$.a[1]') FROM sample ORDER BY id")
	require.Equal(t, []string{
		`it's a \ 🎉|00FF275C0A|12345678901234567890.0123456789|2024-02-29 23:59:59.123456|2`,
		"NULL|NULL|NULL|NULL|NULL",
	}, samples)

	output := p.execute(t, db, "CALL open_account(99, 500); SELECT id, fee(balance) FROM newest;")
	require.Equal(t, "99\t5\n", output)
	require.Equal(t, []string{"99"}, db.rows(t, "SELECT account_id FROM opening"))
}

func testDumpUnderTransfers(t *testing.T, p programs) {
	const dumps = 5
	onSites(t, func(t *testing.T, source *site) {
		for _, db := range source.databases {
			p.loadSchema(t, db)
		}
		load := startTransfers(t, source)
		var dump string
		for range dumps {
			load.awaitCommit(t)
			dump = p.run(t, source.databases[0], "", p.dump, "--single-transaction", "--routines", "--databases", "shop", "depot")
			require.Equal(t, 2*moneyEach, moneyInDump(t, dump), "the dump is torn")
		}
		require.NoError(t, load.stop())

		target := source.emptyTwin(t)
		p.run(t, target.databases[0], dump, p.client)
		var shop, depot int
		require.NoError(t, target.databases[0].direct.QueryRow("SELECT SUM(balance) FROM account").Scan(&shop))
		require.NoError(t, target.databases[1].direct.QueryRow("SELECT SUM(balance) FROM account").Scan(&depot))
		require.Equal(t, 2*moneyEach, shop+depot)
		require.Less(t, shop, moneyEach, "the dump has none of the transfers")
		for _, db := range target.databases {
			p.checkRestored(t, db)
		}
	})
}

var (
	accountInsert = regexp.MustCompile("INSERT INTO `account` VALUES[^;]*;")
	accountRow    = regexp.MustCompile(`\(\d+,(-?\d+)\)`)
)

func moneyInDump(t *testing.T, dump string) (money int) {
	inserts := strings.Join(accountInsert.FindAllString(dump, -1), "\n")
	rows := accountRow.FindAllStringSubmatch(inserts, -1)
	require.Len(t, rows, 2*accountsEach, dump)
	for _, row := range rows {
		balance, err := strconv.Atoi(row[1])
		require.NoError(t, err)
		money += balance
	}
	return money
}
