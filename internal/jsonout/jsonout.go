// Package jsonout spells the JSON of reports and stored errors in one way. Scripts read them, so it must not change.
package jsonout

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"time"
)

var spelling = json.JoinOptions(
	json.Deterministic(true),
	json.FormatNilSliceAsNull(true),
	json.FormatNilMapAsNull(true),
	jsontext.AllowInvalidUTF8(true), // a server's message may quote any bytes
	jsontext.EscapeForHTML(true),
	jsontext.EscapeForJS(true),
	json.WithMarshalers(json.MarshalToFunc(func(enc *jsontext.Encoder, d time.Duration) error {
		return enc.WriteToken(jsontext.Int(d.Nanoseconds()))
	})),
)

// Marshal gives a value as JSON. The options overrule the usual spelling.
func Marshal(value any, options ...json.Options) ([]byte, error) {
	return json.Marshal(value, spelling, json.JoinOptions(options...))
}

// Write writes what Marshal gives and a line break, or nothing if the value cannot be encoded.
func Write(w io.Writer, value any, options ...json.Options) error {
	text, err := Marshal(value, options...)
	if err != nil {
		return err
	}
	_, err = w.Write(append(text, '\n'))
	return err
}
