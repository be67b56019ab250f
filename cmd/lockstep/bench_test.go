package main

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/bench"
)

func TestBench(t *testing.T) {
	profiles := t.TempDir()
	leavesNoFiles(t)
	stdout := requireStatus(t, exitOK, "bench", "--json", "--workload=hot", "--clients=1,8", "--duration=20ms", "--pairs=2", "--statements=1",
		"--only=lockstep,xa", "--memprofile", filepath.Join(profiles, "heap"))
	var report bench.Report
	require.NoError(t, json.Unmarshal([]byte(stdout), &report))
	rows := report.Results[0].Rows
	require.Len(t, rows, 4)
	require.Positive(t, rows[0].P50ToXA.Median)
	require.Positive(t, rows[1].RateToXA.Median)
	require.Len(t, rows[1].Runs, 2)
	heap, err := os.ReadFile(filepath.Join(profiles, "heap"))
	require.NoError(t, err)
	require.NotEmpty(t, heap)
}

func TestBenchHelpNamesEveryWorkload(t *testing.T) {
	for _, name := range bench.Names() {
		require.Contains(t, benchCommand(new(app)).Long, "  "+name+"  ")
	}
}
