package schema

import (
	"encoding/json/v2"
	"flag"
	"iter"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/config"
)

var update = flag.Bool("update", false, "write the schemas again")

func TestSchemasFollowTheTypes(t *testing.T) {
	for file, d := range dialects {
		want := d.generate(t)
		if *update {
			require.NoError(t, os.WriteFile(file, want, 0o644))
		}
		got, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.True(t, slices.Equal(want, got), "docs/schema/%s is out of date: run `go test ./docs/schema -update`, and commit it", file)
	}
}

func compile(t *testing.T, file string) *jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(file)
	require.NoError(t, err)
	return schema
}

func parse(t *testing.T, text string) any {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	require.NoError(t, err)
	return document
}

// variants yields the document with each part in turn replaced by each value or left out, and with stray fields.
func variants(document any, values []any) iter.Seq[any] {
	all := slices.Clone(values)
	switch document := document.(type) {
	case object:
		for name := range maps.Keys(document) {
			without := maps.Clone(document)
			delete(without, name)
			all = append(all, without)
			for variant := range variants(document[name], values) {
				with := maps.Clone(document)
				with[name] = variant
				all = append(all, with)
			}
		}
		stray := maps.Clone(document)
		stray["stray"] = true
		all = append(all, stray)
	case []any:
		for i := range document {
			for variant := range variants(document[i], values) {
				all = append(all, slices.Replace(slices.Clone(document), i, i+1, variant))
			}
		}
	}
	return slices.Values(all)
}

func encode(t *testing.T, document any) []byte {
	text, err := json.Marshal(document)
	require.NoError(t, err)
	return text
}

func TestTheIntentSchemaAndTheDecoderAgree(t *testing.T) {
	schema := compile(t, "intent.json")
	intent := parse(t, `{"id": "a-1", "mode": "twopc", "not_after": "2030-01-31T12:00:00Z", "publish": [{"subject": "a.b", "data": {"x": [1]}}],
		"statements": [{"shard": "a", "sql": "SELECT 1", "expect_rows": 1, "args": [1, {"base64": "AA=="}, {"insert_id": 0}]}]}`)
	require.NoError(t, schema.Validate(intent))
	values := parse(t, `[null, true, 0, -1, 1.5, " ", "x", "a b", "a..b", "a.*", "$JS.x", "_INBOX.x", "AAAA", [], [1], {}, "`+strings.Repeat("x", 129)+`"]`)
	verdicts := map[bool]int{}
	for variant := range variants(intent, values.([]any)) {
		text := encode(t, variant)
		_, refusal := events.DecodeDraft(text)
		assert.Equal(t, refusal == nil, schema.Validate(variant) == nil, "%s\nthe decoder says: %v", text, refusal)
		verdicts[refusal == nil]++
	}
	assert.Len(t, verdicts, 2)
}

func TestTheOutcomeSchemaAndTheCodecAgree(t *testing.T) {
	schema := compile(t, "outcome.json")
	row := []events.Value{{}, {Kind: events.KindNumber, Text: "1.5"}, {Kind: events.KindString, Text: "x"}, {Kind: events.KindBytes, Text: "\xff"}}
	outcome := parse(t, string(events.EncodeOutcome(&events.Outcome{
		ID: "a", State: events.StateCommitted,
		Results: []events.Result{{LastInsertID: 1}, {LastInsertID: math.MaxUint64}, {Columns: []string{"a"}, Rows: [][]events.Value{row}}},
		Error:   &events.Error{Code: events.CodeSQL, Shard: "a", Statement: new(0), MySQLErrno: 1062, FirstState: events.StateAborted},
	})))
	require.NoError(t, schema.Validate(outcome))
	for variant := range variants(outcome, parse(t, `[null, true, 0, -1, 1.5, "", "x", [], [1], {}]`).([]any)) {
		text := encode(t, variant)
		// The decoder is the more lenient, as it must read the outcomes of later versions.
		if _, err := events.DecodeOutcome(text); err != nil {
			assert.Error(t, schema.Validate(variant), "%s\nthe decoder says: %v", text, err)
		}
	}
}

func TestTheConfigSchemaAndTheLoaderAgree(t *testing.T) {
	t.Setenv("VALUE", "true")
	schema, file := compile(t, "config.json"), filepath.Join(t.TempDir(), "lockstep.yaml")
	var document any
	require.NoError(t, yaml.Unmarshal([]byte(`
name: bank
users: {app: {password: 7, admin: "${VALUE}"}}
nats: {url: "nats://127.0.0.1:4222", monitor: "http://127.0.0.1:8222", replicas: 3, max_log_size: 10GiB}
shards: {a: {dsn: /a, sole_writer: yes, failover: ["127.0.0.1:3307"]}}
http: {listen: "127.0.0.1:8080", tls: {cert: c, key: k}, allow_unencrypted: false}
retention: {log: 1h30m}`), &document))
	verdicts := map[bool]int{}
	for variant := range variants(document, parse(t, `[true, 3, "x", [["x"]], {"x": 1}]`).([]any)) {
		text := encode(t, variant)
		require.NoError(t, os.WriteFile(file, text, 0o600))
		_, err := config.Load(file)
		refusal := schema.Validate(parse(t, string(text)))
		if err == nil {
			assert.NoError(t, refusal, "%s", text)
		} else if message := err.Error(); strings.Contains(message, "unknown key") || strings.Contains(message, "expected keys") || strings.Contains(message, "single value") {
			// The loader alone checks what values mean, and how keys go together.
			assert.Error(t, refusal, "%s\nthe loader says: %v", text, err)
		}
		verdicts[refusal == nil]++
	}
	assert.Len(t, verdicts, 2)
}
