package events

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strconv"
)

// maxExactJSONInteger is the last integer before readers that use floats lose digits.
const maxExactJSONInteger = 1 << 53

// EncodeOutcome writes an outcome as JSON on one line. Bytes of text that are
// not UTF-8 become U+FFFD.
func EncodeOutcome(o *Outcome) []byte {
	data, _ := json.Marshal(o, jsontext.AllowInvalidUTF8(true)) // strings, integers and rows cannot fail
	return data
}

// DecodeOutcome reads an outcome. It skips fields that it does not know, which
// a later version may add.
func DecodeOutcome(data []byte) (Outcome, error) {
	var o Outcome
	err := json.Unmarshal(data, &o)
	if err == nil && o.State == "" {
		err = errors.New("it has no state")
	}
	if err != nil {
		return Outcome{}, fmt.Errorf("not an outcome: %w", err)
	}
	return o, nil
}

// jsonResult is a Result, with types that spell its insert id and its rows.
type jsonResult struct {
	RowsAffected uint64      `json:"rows_affected"`
	LastInsertID jsonExactID `json:"last_insert_id,omitzero"`
	Columns      []string    `json:"columns,omitzero"`
	Rows         jsonRows    `json:"rows,omitzero"`
}

// MarshalJSONTo writes the result as EncodeOutcome does.
func (res Result) MarshalJSONTo(enc *jsontext.Encoder) error {
	return json.MarshalEncode(enc, &jsonResult{res.RowsAffected, jsonExactID(res.LastInsertID), res.Columns, res.Rows})
}

// UnmarshalJSONFrom reads the result as DecodeOutcome does.
func (res *Result) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var read jsonResult
	err := json.UnmarshalDecode(dec, &read)
	*res = Result{read.RowsAffected, uint64(read.LastInsertID), read.Columns, read.Rows}
	return err
}

// jsonExactID is a number, or a string of digits where a float would round it.
type jsonExactID uint64

func (id jsonExactID) MarshalJSONTo(enc *jsontext.Encoder) error {
	if id > maxExactJSONInteger {
		return enc.WriteToken(jsontext.String(strconv.FormatUint(uint64(id), 10)))
	}
	return enc.WriteToken(jsontext.Uint(uint64(id)))
}

func (id *jsonExactID) UnmarshalJSON(data []byte) error {
	n, err := strconv.ParseUint(string(bytes.Trim(data, `"`)), 10, 64)
	*id = jsonExactID(n)
	return err
}

// jsonRows writes every cell. Value.MarshalJSON would refuse text that is not UTF-8, and a commit must be answered.
type jsonRows [][]Value

func (rows jsonRows) MarshalJSONTo(enc *jsontext.Encoder) error {
	b := append(enc.AvailableBuffer(), '[')
	for i, row := range rows {
		b = appendValues(appendComma(b, i), row)
	}
	return enc.WriteValue(append(b, ']'))
}
