package events

import (
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"
)

// EncodeIntent writes an intent as JSON. It fails, with an *Error, if the
// intent has a bad id, is too large, or holds something that JSON would alter.
//
// It appends the text itself because json.Marshal would respace the data of a
// publication, which must arrive as it was written, and takes nearly three
// times as long. BenchmarkJSON compares the two.
func EncodeIntent(in *Intent) ([]byte, error) {
	size, refused := in.checkEncodable()
	if refused != nil {
		return nil, refused
	}
	b := append(make([]byte, 0, size), '{')
	if in.ID != "" {
		b = append(appendQuoted(append(b, `"id":`...), in.ID), ',')
	}
	b = append(b, `"statements":[`...)
	for i := range in.Statements {
		b = in.Statements[i].appendJSON(appendComma(b, i))
	}
	b = append(b, ']')
	if len(in.Publish) > 0 {
		b = append(b, `,"publish":[`...)
		for i := range in.Publish {
			b = in.Publish[i].appendJSON(appendComma(b, i))
		}
		b = append(b, ']')
	}
	if in.Mode != "" {
		b = appendQuoted(append(b, `,"mode":`...), string(in.Mode))
	}
	if !in.NotAfter.IsZero() {
		var err error
		// UTC, because RFC 3339 cannot write every zone's offset.
		if b, err = in.NotAfter.UTC().AppendText(append(b, `,"not_after":"`...)); err != nil {
			return nil, refusal(fmt.Errorf("not_after: %w", err))
		}
		b = append(b, '"')
	}
	if b = append(b, '}'); len(b) > MaxIntentBytes {
		return nil, errIntentSize()
	}
	return b, nil
}

// checkEncodable also estimates the encoded size.
func (in *Intent) checkEncodable() (int, *Error) {
	const punctuation = 64
	if in.ID != "" && !ValidID(in.ID) {
		return 0, refusal(fmt.Errorf("%w, not %.140q", errBadID, in.ID))
	}
	size := punctuation + len(in.ID)
	for i := range in.Statements {
		s := &in.Statements[i]
		if err := s.checkEncodable(); err != nil {
			return 0, statementRefusal(i, s.Shard, err)
		}
		size += punctuation + len(s.Shard) + len(s.SQL) + valuesSize(s.Args)
	}
	for i := range in.Publish {
		if err := in.Publish[i].checkEncodable(); err != nil {
			return 0, refusal(fmt.Errorf("publish[%d]: %w", i, err))
		}
		size += punctuation + len(in.Publish[i].Subject) + len(in.Publish[i].Data)
	}
	return size, nil
}

func (s *Statement) checkEncodable() error {
	if !utf8.ValidString(s.Shard) || !utf8.ValidString(s.SQL) {
		return errors.New("shard and sql must be UTF-8: send binary data as an argument")
	}
	for i, arg := range s.Args {
		if err := arg.check(); err != nil {
			return fmt.Errorf("args[%d]: %w", i, err)
		}
	}
	return nil
}

func (s *Statement) appendJSON(b []byte) []byte {
	b = appendQuoted(append(b, `{"shard":`...), s.Shard)
	b = appendQuoted(append(b, `,"sql":`...), s.SQL)
	if len(s.Args) > 0 {
		b = appendValues(append(b, `,"args":`...), s.Args)
	}
	if s.ExpectRows != nil {
		b = strconv.AppendUint(append(b, `,"expect_rows":`...), *s.ExpectRows, 10)
	}
	return append(b, '}')
}
