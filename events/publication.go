package events

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on an intent's messages.
const (
	MaxPublications = 1000
	maxSubject      = 255
)

// Publication is a message that goes to JetStream if and only if its intent commits.
type Publication struct {
	Subject string `json:"subject"`
	// Data is JSON text, which is sent as it is written. It may be empty.
	Data string `json:"data"`
}

// MessageID is the Nats-Msg-Id of one of the transaction's publications.
func (t *Transaction) MessageID(index int) string {
	return fmt.Sprintf("%s.%x.%d", t.ID, t.Digest[:4], index)
}

func checkSubject(subject string) error {
	switch {
	case subject == "":
		return errors.New("subject is missing or empty")
	case len(subject) > maxSubject:
		return fmt.Errorf("the subject is longer than %d bytes", maxSubject)
	case !utf8.ValidString(subject) || strings.ContainsFunc(subject, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
		return fmt.Errorf("subject %q has white space or a control character", subject)
	case subject[0] == '$' || strings.HasPrefix(subject, "_INBOX.") || strings.HasPrefix(subject, "_R_."):
		return fmt.Errorf("subject %q belongs to NATS itself", subject)
	}
	for token := range strings.SplitSeq(subject, ".") {
		if token == "" || token == "*" || token == ">" {
			return fmt.Errorf("subject %q has a wildcard or an empty part", subject)
		}
	}
	return nil
}
