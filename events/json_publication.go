package events

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
)

func (r *jsonReader) appendPublication(in *Intent) error {
	if len(in.Publish) == MaxPublications {
		return &Error{Code: CodeTooLarge, Message: fmt.Sprintf("the intent has more than %d messages to publish: split it", MaxPublications)}
	}
	var p Publication
	err := r.object("a message", func(name []byte) (err error) {
		switch string(name) {
		case "subject":
			p.Subject, err = r.text("subject")
		case "data":
			var data jsontext.Value
			data, err = r.dec.ReadValue()
			p.Data = string(data)
		default:
			err = unknownField(name, "subject and data")
		}
		return err
	})
	if err == nil {
		err = checkSubject(p.Subject)
	}
	if err != nil {
		return fmt.Errorf("publish[%d]: %w", len(in.Publish), err)
	}
	in.Publish = append(in.Publish, p)
	return nil
}

func (p *Publication) checkEncodable() error {
	if p.Data != "" && !jsontext.Value(p.Data).IsValid() {
		return errors.New("data is not JSON")
	}
	return checkSubject(p.Subject)
}

func (p *Publication) appendJSON(b []byte) []byte {
	b = appendQuoted(append(b, `{"subject":`...), p.Subject)
	if p.Data != "" {
		b = append(append(b, `,"data":`...), p.Data...)
	}
	return append(b, '}')
}
