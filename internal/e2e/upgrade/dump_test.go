//go:build record

package upgrade

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// serverDefaults matches what SHOW CREATE TABLE adds of its own, and other servers may not know.
var serverDefaults = regexp.MustCompile(` DEFAULT CHARSET=\w+( COLLATE=\w+)?`)

// dump gives the files that restore needs.
func (r *recorder) dump() map[string]string {
	files := map[string]string{}
	fixture := left{Shards: r.Config.ShardNames(), SoleWriter: r.soleWriter}
	for _, shard := range fixture.Shards {
		files[shard+tablesSuffix] = r.dumpTables(shard)
		if !r.soleWriter {
			files[shard+branchSuffix] = r.dumpBranch(shard)
		}
	}
	names := r.js.StreamNames(r.ctx)
	for name := range names.Name() {
		fixture.Streams = append(fixture.Streams, r.dumpStream(name))
	}
	require.NoError(r.t, names.Err())
	files[leftFile] = jsonText(r.t, fixture)
	return files
}

func (r *recorder) dumpTables(shard string) string {
	var script strings.Builder
	for _, table := range r.tables(shard) {
		created, _ := r.query(r.DB(shard), "SHOW CREATE TABLE "+table)
		fmt.Fprintf(&script, "%s;\n", serverDefaults.ReplaceAllString(created[0][1].String, ""))
		for _, tuple := range r.tuples(r.DB(shard), table) {
			fmt.Fprintf(&script, "INSERT INTO %s VALUES %s;\n", table, tuple)
		}
	}
	return script.String()
}

// dumpBranch finds the rows of a shard's one branch by a dirty read. No recorded transaction deletes any.
func (r *recorder) dumpBranch(shard string) string {
	branches := r.branches(shard)
	require.Len(r.t, branches, 1, "prepared branches of shard %s", shard)
	dirty, err := r.DB(shard).BeginTx(r.ctx, &sql.TxOptions{Isolation: sql.LevelReadUncommitted})
	require.NoError(r.t, err)
	defer func() { require.NoError(r.t, dirty.Rollback()) }()

	var writes strings.Builder
	for _, table := range r.tables(shard) {
		committed := r.tuples(r.DB(shard), table)
		for _, tuple := range r.tuples(dirty, table) {
			if !slices.Contains(committed, tuple) {
				fmt.Fprintf(&writes, "REPLACE INTO %s VALUES %s;\n", table, tuple)
			}
		}
	}
	xid := fmt.Sprintf("'%s', '%s'", branches[0], shard)
	return fmt.Sprintf("XA START %s;\n%sXA END %[1]s;\nXA PREPARE %[1]s\n", xid, &writes)
}

func (r *recorder) dumpStream(name string) stream {
	source := r.stream(name)
	config := source.CachedInfo().Config
	maps.DeleteFunc(config.Metadata, setByNATS)
	text, err := json.Marshal(config)
	require.NoError(r.t, err)
	s := stream{Config: text, Messages: r.messages(name)}

	consumers := source.ListConsumers(r.ctx)
	for info := range consumers.Info() {
		if info.Config.Durable == "" {
			continue
		}
		maps.DeleteFunc(info.Config.Metadata, setByNATS)
		text, err := json.Marshal(info.Config)
		require.NoError(r.t, err)
		s.Consumers = append(s.Consumers, text)
	}
	require.NoError(r.t, consumers.Err())
	return s
}

func setByNATS(key, _ string) bool { return strings.HasPrefix(key, "_nats.") }
