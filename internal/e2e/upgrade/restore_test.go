package upgrade

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/child"
)

// restore puts a fixture on new servers. It uses none of Lockstep's code for that, so the old bytes stay as they are.
func restore(t *testing.T, program child.Program, dir string) *rig {
	fixture := readJSON[left](t, dir, leftFile)
	scripts := map[string]string{}
	for _, shard := range fixture.Shards {
		script, err := os.ReadFile(filepath.Join(dir, shard+tablesSuffix))
		require.NoError(t, err)
		scripts[shard] = string(script)
	}
	r := newRig(t, program, dir, fixture.SoleWriter, scripts)
	for _, shard := range fixture.Shards {
		r.restoreBranch(shard, filepath.Join(dir, shard+branchSuffix))
	}
	for _, s := range fixture.Streams {
		r.restoreStream(s)
	}
	return r
}

// restoreBranch leaves the branch to no connection, as a crash does.
func (r *rig) restoreBranch(name, file string) {
	script, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	require.NoError(r.t, err)
	shard := r.Shard(name)
	db, err := shard.Server.OpenAdmin(shard.Schema)
	require.NoError(r.t, err)
	_, err = db.ExecContext(r.ctx, string(script))
	require.NoError(r.t, errors.Join(err, db.Close()))
	require.Len(r.t, r.branches(name), 1)
}

// restoreStream numbers the messages from 1 again, as the log's were. JetStream's types need encoding/json.
func (r *rig) restoreStream(s stream) {
	var config jetstream.StreamConfig
	require.NoError(r.t, json.Unmarshal(s.Config, &config))
	created, err := r.js.CreateStream(r.ctx, config)
	require.NoError(r.t, err)
	for i, m := range s.Messages {
		ack, err := r.js.PublishMsg(r.ctx, &nats.Msg{Subject: m.Subject, Header: m.Header, Data: m.Data})
		require.NoError(r.t, err)
		require.EqualValues(r.t, i+1, ack.Sequence)
	}
	for _, text := range s.Consumers {
		var consumer jetstream.ConsumerConfig
		require.NoError(r.t, json.Unmarshal(text, &consumer))
		_, err := created.CreateConsumer(r.ctx, consumer)
		require.NoError(r.t, err)
	}
}
