package jsonout_test

import (
	"encoding/json/jsontext"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/internal/jsonout"
)

func TestSpelling(t *testing.T) {
	report := struct {
		NoList []string
		NoMap  map[string]int
		Counts map[string]int
		Text   string
		Delay  time.Duration
	}{Counts: map[string]int{"d": 4, "b": 2, "c": 3, "a": 1}, Text: "<\u2028\xff", Delay: time.Millisecond}
	var out strings.Builder
	require.NoError(t, jsonout.Write(&out, report))
	require.Equal(t, `{"NoList":null,"NoMap":null,"Counts":{"a":1,"b":2,"c":3,"d":4},`+
		`"Text":"\u003c\u2028`+"\ufffd"+`","Delay":1000000}`+"\n", out.String())
}

func TestOptionsOverruleTheSpelling(t *testing.T) {
	text, err := jsonout.Marshal("<", jsontext.EscapeForHTML(false))
	require.NoError(t, err)
	require.Equal(t, `"<"`, string(text))
}
