package main

import (
	"bytes"
	"io"
	"path/filepath"
	"strings"
	"testing"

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
	} {
		var stderr bytes.Buffer
		require.Equal(t, exitUnknown, execute(t.Context(), args, strings.NewReader(""), io.Discard, &stderr), args)
		require.Contains(t, stderr.String(), want)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range commands(new(app)) {
		require.Contains(t, cmd.Example, "lockstep "+cmd.Name())
	}
}
