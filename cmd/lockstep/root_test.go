package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
)

func TestCommandsThatCannotRunExitWith2(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for want, args := range map[string][]string{
		"unknown command":        {"sumbit"},
		"unknown flag":           {"submit", "--fast"},
		"lockstep submit --help": {"submit", "a", "b"},
		"above zero":             {"submit", "--in-flight=0"},
		"no such file":           {"submit", missing},
		"LOCKSTEP_CONFIG":        {"submit", "--config", missing},
		"there is no workload":   {"bench", "--workload=fast"},
		"there is no contestant": {"bench", "--only=saga"},
		"shards must be 2 to 8":  {"bench", "--shards=9"},
		"--transfers must be":    {"demo", "--transfers=0"},
		"put -- before":          {"dev", "make"},
		"NAME=FILE":              {"dev", "--shard", "schema.sql"},
		"NAME=SUBJECT":           {"dev", "--stream", "orders"},
		"a name is":              {"dev", "--shard", "a.b=schema.sql"},
		"given twice":            {"dev", "--shard", "a=" + os.DevNull, "--shard", "a=" + os.DevNull},
		"exec: ":                 {"dev", "--", missing},
	} {
		var stderr bytes.Buffer
		require.Equal(t, exitUnknown, execute(t.Context(), args, strings.NewReader(""), io.Discard, &stderr), args)
		require.Contains(t, stderr.String(), want)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		require.Contains(t, cmd.Example, cmd.CommandPath())
		for _, sub := range cmd.Commands() {
			if !sub.Hidden {
				check(sub)
			}
		}
	}
	check(rootCommand(new(app)))
}

func TestVersionAndCompletion(t *testing.T) {
	require.Regexp(t, `^lockstep version .+ \(go1\.`, requireStatus(t, exitOK, "--version"))
	require.Contains(t, requireStatus(t, exitOK, "completion", "bash"), "__start_lockstep")
	require.Contains(t, requireStatus(t, exitOK, "__complete", "bench", "--workload", ""), "spread")
}

func TestLinesDoNotMixWithTheMeter(t *testing.T) {
	var screen bytes.Buffer
	m := &meter{out: &screen, terminal: true, shown: "50%"}
	for range 2 {
		_, err := io.WriteString(m.above(&screen), "line\n")
		require.NoError(t, err)
	}
	require.Equal(t, eraseLine+"line\nline\n", screen.String())
}

// requireStatus runs a command line, and returns its standard output.
func requireStatus(t *testing.T, want int, args ...string) string {
	t.Helper()
	var stdout bytes.Buffer
	require.Equal(t, want, execute(t.Context(), args, strings.NewReader(""), &stdout, t.Output()), &stdout)
	return stdout.String()
}

// leavesNoFiles checks that the temporary folder is empty when the test ends.
func leavesNoFiles(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	t.Cleanup(func() {
		left, err := os.ReadDir(folder)
		require.NoError(t, err)
		require.Empty(t, left)
	})
}
