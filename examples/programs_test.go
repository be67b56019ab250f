package examples

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/child"
)

const natsCLI = "github.com/nats-io/natscli/nats@v0.5.1"

// shell prepares a command line, with more variables in its environment.
func shell(t *testing.T, dir, line string, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), t.Output()
	return cmd
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s", cmd, out)
	return string(out)
}

func onPath(dir string) string { return "PATH=" + dir + ":" + os.Getenv("PATH") }

// program builds lockstep.
func program(t *testing.T) child.Program {
	built, err := child.Build(t.Context(), t.TempDir())
	require.NoError(t, err)
	return built
}

func TestTheWorkflowRunsTheCheckout(t *testing.T) {
	t.Parallel()
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Run string } }
	}
	require.NoError(t, yaml.Unmarshal([]byte(read(t, "checkout/workflow.yml")), &workflow))
	steps := workflow.Jobs["test"].Steps
	out := output(t, shell(t, "checkout", steps[len(steps)-1].Run, onPath(filepath.Dir(string(program(t))))))
	require.Contains(t, out, `cart-1 is order 1
cart-2 is refused by stock: matched 0 rows, expected 1
heard {"cart":"cart-1","sku":"teapot","quantity":2,"total":"49.80"}
`)
}

func TestNodeRetriesAndMovesTheMoneyOnce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	output(t, shell(t, dir, `cp "$FROM/package.json" "$FROM/transfer.mjs" . && npm install --prefer-offline --ignore-scripts --no-audit`, "FROM="+absolute(t, "node")))
	cluster := testenv.New(t, testenv.Options{Shards: bank(t), Idle: true})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	require.NoError(t, cluster.Run(testenv.Roles{Server: true, Shards: []string{"a", "b"}}).WaitReady(ctx))

	var stdout strings.Builder
	early := shell(t, dir, "exec node transfer.mjs", cluster.Env()...)
	early.Stdout, early.Stderr = &stdout, nil
	stderr, err := early.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, early.Start())
	complaint, err := bufio.NewReader(stderr).ReadString('\n')
	require.NoError(t, err)
	require.Contains(t, complaint, "trying again")
	cluster.Run(testenv.Roles{Coordinator: true})
	require.NoError(t, early.Wait())

	require.Equal(t, "moved 30\n", stdout.String())
	require.Equal(t, "moved 30\n", output(t, shell(t, dir, "node transfer.mjs", cluster.Env()...)))
	requireOneTransfer(t, cluster)
}

func TestTheNATSCLI(t *testing.T) {
	t.Parallel()
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	bin := filepath.Join(cache, "lockstep", filepath.Base(natsCLI))
	output(t, shell(t, ".", `test -x "$GOBIN/nats" || go install -ldflags=-s `+natsCLI, "GOBIN="+bin))

	cluster := testenv.New(t, testenv.Options{Shards: bank(t)})
	// The CLI must not take up a context that its user has saved.
	out := output(t, shell(t, ".", "./transfer.sh", append(cluster.Env(), onPath(bin), "XDG_CONFIG_HOME="+t.TempDir())...))
	require.JSONEq(t, committed, out)
	requireOneTransfer(t, cluster)
}

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	require.NoError(t, err)
	return path
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}
