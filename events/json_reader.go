package events

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
)

// jsonReader walks a request token by token. json.Unmarshal would name faults in Go's terms and not the user's, and
// would build every statement of an intent before their number could be refused. BenchmarkJSON compares the two.
type jsonReader struct {
	dec   jsontext.Decoder
	input bytes.Buffer
	data  []byte
}

var jsonReaders = sync.Pool{New: func() any { return new(jsonReader) }}

func newJSONReader(data []byte, opts ...jsontext.Options) *jsonReader {
	r, _ := jsonReaders.Get().(*jsonReader)
	r.reset(data, opts...)
	return r
}

func (r *jsonReader) reset(data []byte, opts ...jsontext.Options) {
	r.data, r.input = data, *bytes.NewBuffer(data)
	r.dec.Reset(&r.input, opts...)
}

func (r *jsonReader) release() {
	r.reset(nil)
	jsonReaders.Put(r)
}

// expect fails unless the next value, which errors call what, is of this kind.
func (r *jsonReader) expect(kind jsontext.Kind, what, want string) error {
	if r.dec.PeekKind() == kind {
		return nil
	}
	if _, err := r.dec.ReadToken(); err != nil {
		return err
	}
	return fmt.Errorf("%s must be %s", what, want)
}

// object calls field for each member, whose value it must read.
func (r *jsonReader) object(what string, field func(name []byte) error) error {
	return r.each('{', '}', what, "a JSON object", func() error {
		name, err := r.unquoted()
		if err != nil {
			return err
		}
		return field(name)
	})
}

// array calls element for each element, which it must read. Null is empty.
func (r *jsonReader) array(what string, element func() error) error {
	if r.null() {
		return nil
	}
	return r.each('[', ']', what, "an array", element)
}

func (r *jsonReader) each(open, end jsontext.Kind, what, want string, next func() error) error {
	if err := r.expect(open, what, want); err != nil {
		return err
	}
	_, err := r.dec.ReadToken()
	for err == nil && r.dec.PeekKind() != end {
		err = next()
	}
	if err == nil {
		_, err = r.dec.ReadToken()
	}
	return err
}

// null consumes the next value if it is null.
func (r *jsonReader) null() bool {
	if r.dec.PeekKind() != 'n' {
		return false
	}
	// After an error the decoder stays put, and the next read reports it.
	_, err := r.dec.ReadToken()
	return err == nil
}

// unquoted reads a string that is known to come next. It may alias the input.
func (r *jsonReader) unquoted() ([]byte, error) {
	raw, err := r.dec.ReadValue()
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1], nil
	}
	return jsontext.AppendUnquote(nil, raw)
}

// text reads a string. Null is empty.
func (r *jsonReader) text(what string) (string, error) {
	if r.null() {
		return "", nil
	}
	if err := r.expect('"', what, "a string"); err != nil {
		return "", err
	}
	text, err := r.unquoted()
	return string(text), err
}

func (r *jsonReader) count(what string) (uint64, error) {
	const want = "a whole number, 0 or more"
	if err := r.expect('0', what, want); err != nil {
		return 0, err
	}
	raw, err := r.dec.ReadValue()
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseUint(string(raw), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s must be %s, not %.40s", what, want, raw)
	}
	return n, nil
}

// rest is the input that has not been read.
func (r *jsonReader) rest() []byte { return r.data[r.dec.InputOffset():] }

// end fails if anything but white space is left.
func (r *jsonReader) end() error {
	if len(bytes.TrimLeft(r.rest(), " \t\r\n")) > 0 {
		return errors.New("more follows the JSON object: send one a message")
	}
	return nil
}

// findString digs a member out of an object that may be faulty elsewhere.
// It returns "" if there is none that could be an id or a shard's name.
func findString(object []byte, member string) string {
	r := newJSONReader(object, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	defer r.release()
	var found string
	_ = r.object("", func(name []byte) error {
		if string(name) != member {
			return r.dec.SkipValue()
		}
		found, _ = r.text(member)
		return io.EOF
	})
	if !ValidID(found) {
		return ""
	}
	return found
}

// refusal turns what a jsonReader returned into the cause of a rejection.
func refusal(err error) *Error {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused
	}
	message := err.Error()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		message = fmt.Sprintf("bad JSON at byte %d: %.200s", syntax.ByteOffset, syntax.Err.Error())
		if syntax.JSONPointer != "" {
			message += fmt.Sprintf(" (at %.100q)", string(syntax.JSONPointer))
		}
	} else if errors.Is(err, io.EOF) {
		message = "the message is empty: send a JSON object"
	}
	return &Error{Code: CodeInvalid, Message: message}
}

func unknownField(name []byte, known string) error {
	return fmt.Errorf("unknown field %.64q: the fields are %s", name, known)
}
