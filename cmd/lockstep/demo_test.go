package main

import (
	"context"
	"encoding/json/v2"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/testenv/demo"
)

func TestDemo(t *testing.T) {
	leavesNoFiles(t)
	var report demo.Report
	require.NoError(t, json.Unmarshal([]byte(requireStatus(t, exitOK, "demo", "--json", "--transfers=1000")), &report))
	require.Equal(t, binlogcheck.Pass, report.Verdict)
	require.Equal(t, 1000, report.OnBothShards+report.OnNoShard)
	require.Equal(t, report.Committed, report.Binlogcheck.Log.Committed)
	require.True(t, 0 < report.Crash.After && report.Crash.After <= 500, "the kill came midway")
}

func TestDemoInterruptedDuringItsCrash(t *testing.T) {
	leavesNoFiles(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	stderr := &stopOnWrite{phrase: "Killed", stop: interrupt}
	require.Equal(t, exitUnknown, execute(ctx, []string{"demo", "--transfers=1000"}, nil, io.Discard, stderr))
	require.Contains(t, stderr.text.String(), "lockstep: interrupted")
}
