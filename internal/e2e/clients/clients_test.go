package clients

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestMain(m *testing.M) { mysqld.Main(leak.Check(m)) }

const bank = `CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL); INSERT INTO account VALUES (1, 100);
CREATE TABLE note (id INT AUTO_INCREMENT PRIMARY KEY, body TEXT, data BLOB, at DATETIME(6), amount DECIMAL(10,2));`

// site is a cluster, and how a client reaches it.
type site struct {
	*testenv.Cluster
	t                    *testing.T
	host, port, password string
}

func newSite(t *testing.T) *site {
	server := mysqld.Shared(t)
	c := testenv.New(t, testenv.Options{Gateway: true, Shards: []testenv.Shard{
		{Name: "a", Script: bank, Server: server, SoleWriter: true}, {Name: "b", Script: bank, Server: server},
	}})
	host, port, err := net.SplitHostPort(c.Config.Gateway.Listen)
	require.NoError(t, err)
	return &site{c, t, host, port, c.Config.Users[testenv.AppUser].Password}
}

// run gives a program's output. The scripts find the gateway in the variables of the mysql command.
func (s *site) run(env []string, program string, args ...string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Env = append(append(os.Environ(), "MYSQL_HOST="+s.host, "MYSQL_TCP_PORT="+s.port, "MYSQL_PWD="+s.password), env...)
	out, err := cmd.CombinedOutput()
	require.NoError(s.t, err, "%s", out)
	return string(out)
}

// checkTransfer asks the servers themselves whether a client moved 30, once.
func (s *site) checkTransfer() {
	for shard, want := range map[string]int{"a": 70, "b": 130} {
		var balance int
		require.NoError(s.t, s.DB(shard).QueryRow("SELECT balance FROM account").Scan(&balance))
		assert.Equal(s.t, want, balance, shard)
	}
}

// debian gives the folder of one of Debian's packages, and the variables that find its libraries.
func debian(t *testing.T, name string) (dir string, env []string) {
	dir, err := mysqld.UnpackDebian(t.Context(), name)
	require.NoError(t, err)
	libraries, err := filepath.Glob(filepath.Join(dir, "usr/lib/*-linux-*"))
	require.NoError(t, err)
	more, err := filepath.Glob(filepath.Join(dir, "lib/*-linux-*"))
	require.NoError(t, err)
	return dir, []string{"LD_LIBRARY_PATH=" + strings.Join(append(libraries, more...), ":")}
}

// need puts a program on PATH, from conda-forge if the machine has none.
func need(t *testing.T, program, condaPackage string) {
	if _, err := exec.LookPath(program); err != nil {
		dir, err := mysqld.InstallConda(t.Context(), "clients-"+condaPackage, condaPackage)
		require.NoError(t, err)
		t.Setenv("PATH", filepath.Join(dir, "bin")+":"+os.Getenv("PATH"))
	}
}

func TestCommandLine(t *testing.T) {
	dir, env := debian(t, "mariadb-client-core")
	s := newSite(t)
	out := s.run(env, filepath.Join(dir, "usr/bin/mariadb"), "--no-defaults", "--batch", "--user", testenv.AppUser, "--execute", `
		SHOW DATABASES; USE a; SHOW TABLES; DESCRIBE account; status;
		BEGIN; SET lockstep_transaction_id = 'cli';
		UPDATE account SET balance = balance - 30; UPDATE b.account SET balance = balance + 30; COMMIT;
		SHOW TRANSACTION STATUS FOR 'cli'`)
	assert.Contains(t, out, "Database\na\nb\ninformation_schema\nTables_in_a\naccount\nnote\nField\t")
	assert.Regexp(t, `Current database:\s+a\n`, out)
	assert.Regexp(t, `id\tstate\trecord_time\tparticipants\ncli\tcommitted\t20.*\ta,b\n`, out)
	s.checkTransfer()
}

func TestPyMySQL(t *testing.T) {
	dir, _ := debian(t, "python3-pymysql")
	need(t, "python3", "python")
	s := newSite(t)
	s.run([]string{"PYTHONPATH=" + filepath.Join(dir, "usr/lib/python3/dist-packages")}, "python3", "-B", "testdata/transfer.py")
	s.checkTransfer()
}

func TestNodeMySQL2(t *testing.T) {
	need(t, "npm", "nodejs")
	dir, err := mysqld.InstallNode(t.Context(), "clients-mysql2-3.27.0", "mysql2@3.27.0")
	require.NoError(t, err)
	s := newSite(t)
	s.run([]string{"NODE_PATH=" + filepath.Join(dir, "node_modules")}, "node", "testdata/transfer.cjs")
	s.checkTransfer()
}

func TestConnectorJ(t *testing.T) {
	dir, _ := debian(t, "libmariadb-java")
	need(t, "javac", "openjdk")
	s := newSite(t)
	s.run(nil, "java", "-XX:TieredStopAtLevel=1", "-cp", filepath.Join(dir, "usr/share/java/mariadb-java-client.jar"), "testdata/Transfer.java")
	s.checkTransfer()
}

func TestSysbench(t *testing.T) {
	dir, env := debian(t, "sysbench")
	s := newSite(t)
	scripts := filepath.Join(dir, "usr/share/sysbench")
	sysbench := func(args ...string) string {
		return s.run(append(env, "LUA_PATH="+scripts+"/?.lua"), filepath.Join(dir, "usr/bin/sysbench"), append([]string{
			scripts + "/oltp_read_write.lua", "--mysql-host=" + s.host, "--mysql-port=" + s.port, "--mysql-user=" + testenv.AppUser,
			"--mysql-password=" + s.password, "--mysql-db=a", "--table-size=5000",
		}, args...)...)
	}
	sysbench("prepare")
	for _, mode := range []string{"auto", "disable"} {
		assert.Regexp(t, `transactions:\s+20 `, sysbench("--threads=2", "--events=20", "--time=0", fmt.Sprint("--db-ps-mode=", mode), "run"))
	}
	var rows int
	require.NoError(t, s.DB("a").QueryRow("SELECT COUNT(*) FROM sbtest1").Scan(&rows))
	assert.Equal(t, 5000, rows)
	sysbench("cleanup")
}
