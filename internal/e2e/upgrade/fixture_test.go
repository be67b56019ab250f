package upgrade

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
)

// A fixture is a folder. For each shard it has NAME.sql, with the tables and their committed rows, and, if the shard
// had a prepared XA branch, NAME.xa.sql, which prepares that again. Fixtures are never recorded anew, so the types
// below may gain fields and must lose none.
const (
	leftFile     = "left.json"
	wantFile     = "want.json"
	tablesSuffix = ".sql"
	branchSuffix = ".xa.sql"
)

// left is what a killed release left behind, apart from its shards' tables.
type left struct {
	Shards     []string `json:"shards"`
	SoleWriter bool     `json:"sole_writer"`
	Streams    []stream `json:"streams"`
}

// stream has its own config and its consumers' as JetStream's API spells them.
type stream struct {
	Config    jsontext.Value   `json:"config"`
	Consumers []jsontext.Value `json:"consumers"`
	Messages  []message        `json:"messages"`
}

type message struct {
	Subject string      `json:"subject"`
	Header  nats.Header `json:"header,omitempty"`
	Data    []byte      `json:"data"`
}

// want is what the release itself made of the fixture, when it was started again.
type want struct {
	Transactions []transaction `json:"transactions"`
	Barriers     []barrier     `json:"barriers"`
	// Published is the content of the application's stream.
	Published []publication `json:"published"`
	// Rows has the rows of each "shard.table" of the application.
	Rows map[string][]string `json:"rows"`
}

type transaction struct {
	ID string `json:"id"`
	// Intent is missing for an interactive transaction.
	Intent  jsontext.Value `json:"intent,omitzero"`
	Outcome outcome        `json:"outcome"`
}

type outcome struct {
	State   string         `json:"state"`
	Results jsontext.Value `json:"results,omitzero"`
	Error   cause          `json:"error,omitzero"`
}

type cause struct {
	Code      string `json:"code"`
	Shard     string `json:"shard,omitzero"`
	Statement *int   `json:"statement,omitzero"`
	Errno     int    `json:"mysql_errno,omitzero"`
	Message   string `json:"message"`
}

type barrier struct {
	Shard   string `json:"shard"`
	Kind    string `json:"kind"`
	Table   string `json:"table"`
	Reason  string `json:"reason"`
	InForce bool   `json:"in_force"`
}

type publication struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
	Data    string `json:"data"`
}

func readJSON[T any](t *testing.T, dir, name string) (value T) {
	text, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &value))
	return value
}

func jsonText[T any](t *testing.T, value T) string {
	text, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndent(" "))
	require.NoError(t, err)
	return string(text) + "\n"
}
