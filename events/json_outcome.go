package events

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strconv"
)

// maxExactJSONInteger is the last integer before readers that use floats lose digits.
const maxExactJSONInteger = 1 << 53

// EncodeOutcome writes an outcome as JSON on one line. Bytes of text that are
// not UTF-8 become U+FFFD. Every commit pays for this and for DecodeOutcome, so
// both are written out: BenchmarkJSON compares them with the library.
func EncodeOutcome(o *Outcome) []byte {
	b := make([]byte, 0, 48+len(o.ID)+24*len(o.Results))
	b = appendQuoted(append(b, `{"id":`...), o.ID)
	b = appendQuoted(append(b, `,"state":`...), string(o.State))
	if len(o.Results) > 0 {
		b = append(b, `,"results":[`...)
		for i := range o.Results {
			b = o.Results[i].appendJSON(appendComma(b, i))
		}
		b = append(b, ']')
	}
	if o.Error != nil {
		cause, _ := json.Marshal(o.Error, jsontext.AllowInvalidUTF8(true)) // strings and integers cannot fail
		b = append(append(b, `,"error":`...), cause...)
	}
	return append(b, '}')
}

// DecodeOutcome reads an outcome. It skips fields that it does not know, which
// a later version may add.
func DecodeOutcome(data []byte) (Outcome, error) {
	r := newJSONReader(data)
	defer r.release()
	var o Outcome
	err := r.object("an outcome", func(name []byte) error { return r.outcomeField(&o, name) })
	if err == nil {
		err = r.end()
	}
	if err == nil && o.State == "" {
		err = errors.New("it has no state")
	}
	if err != nil {
		return Outcome{}, fmt.Errorf("not an outcome: %w", err)
	}
	return o, nil
}

// MarshalJSON writes the result as EncodeOutcome does.
func (res Result) MarshalJSON() ([]byte, error) { return res.appendJSON(nil), nil }

// UnmarshalJSON reads the result as DecodeOutcome does.
func (res *Result) UnmarshalJSON(data []byte) (err error) {
	r := newJSONReader(data)
	defer r.release()
	*res, err = r.result()
	return err
}

func (res *Result) appendJSON(b []byte) []byte {
	b = strconv.AppendUint(append(b, `{"rows_affected":`...), res.RowsAffected, 10)
	if id := res.LastInsertID; id > maxExactJSONInteger {
		b = append(strconv.AppendUint(append(b, `,"last_insert_id":"`...), id, 10), '"')
	} else if id > 0 {
		b = strconv.AppendUint(append(b, `,"last_insert_id":`...), id, 10)
	}
	if res.Columns != nil {
		b = append(b, `,"columns":[`...)
		for i, column := range res.Columns {
			b = appendQuoted(appendComma(b, i), column)
		}
		b = append(b, ']')
	}
	if res.Rows != nil {
		b = append(b, `,"rows":[`...)
		for i, row := range res.Rows {
			b = appendValues(appendComma(b, i), row)
		}
		b = append(b, ']')
	}
	return append(b, '}')
}

func (r *jsonReader) outcomeField(o *Outcome, name []byte) (err error) {
	switch string(name) {
	case "id":
		o.ID, err = r.text("id")
	case "state":
		var state string
		state, err = r.text("state")
		o.State = State(state)
	case "results":
		err = r.array("results", func() error {
			res, err := r.result()
			if o.Results == nil {
				o.Results = make([]Result, 0, 2)
			}
			o.Results = append(o.Results, res)
			return err
		})
	case "error":
		var cause *Error
		err = json.UnmarshalDecode(&r.dec, &cause)
		o.Error = cause
	default:
		err = r.dec.SkipValue()
	}
	return err
}

func (r *jsonReader) result() (Result, error) {
	var res Result
	err := r.object("a result", func(name []byte) error { return r.resultField(&res, name) })
	return res, err
}

func (r *jsonReader) resultField(res *Result, name []byte) (err error) {
	switch string(name) {
	case "rows_affected":
		res.RowsAffected, err = r.count("rows_affected")
	case "last_insert_id":
		var id Value
		if id, err = r.value(); err == nil {
			res.LastInsertID, err = strconv.ParseUint(id.Text, 10, 64)
		}
	case "columns":
		res.Columns = []string{}
		err = r.array("columns", func() error {
			column, err := r.text("a column")
			res.Columns = append(res.Columns, column)
			return err
		})
	case "rows":
		res.Rows = [][]Value{}
		err = r.array("rows", func() error {
			row, err := r.values("row")
			res.Rows = append(res.Rows, row)
			return err
		})
	default:
		err = r.dec.SkipValue()
	}
	return err
}
