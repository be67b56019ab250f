package events

import (
	"bytes"
	"errors"
	"fmt"
)

// WireVersion is the version of the messages between roles. Any change to one of them raises it.
const WireVersion = 3

// wireMark comes before the version in each such message. Version 1 has neither.
// The mark is a number that overflows, so version 1 fails to read it, and does
// not take what follows for fields of its own.
const wireMark = "\xff\xff\xff\xff\xff\xff\xff\xff\xffL"

// noVersion stands in the version's place before a plain text, which every version reads.
const noVersion = 0

// Reasons why Decode gives no message.
var (
	// ErrOtherVersion means that the sender runs another release.
	ErrOtherVersion = errors.New("another version of Lockstep sent it")
	// ErrRefusal means that the answer is one that EncodeRefusal made.
	ErrRefusal = errors.New("the request could not be read")
)

// Wired is a pointer to a message that roles send each other outside the log.
type Wired interface{ code(*codec) }

// Encode gives a message's wire form.
func Encode(message Wired) []byte {
	const usualSize = 64
	c := codec{out: append(make([]byte, 0, usualSize), wireMark...)}
	c.out = append(c.out, WireVersion)
	message.code(&c)
	return c.out
}

// EncodeRefusal gives the answer to a request that cannot be read.
func EncodeRefusal(why error) []byte {
	return append(append([]byte(wireMark), noVersion), why.Error()...)
}

// Decode reads what Encode wrote.
func Decode(data []byte, message Wired) error {
	body, marked := bytes.CutPrefix(data, []byte(wireMark))
	switch {
	case len(body) == 0:
		return errCutShort
	case !marked:
		return otherVersion(1)
	case body[0] == noVersion:
		return fmt.Errorf("%w: %.200q", ErrRefusal, body[1:])
	case body[0] != WireVersion:
		return otherVersion(body[0])
	}
	return decode(body[1:], message.code)
}

func otherVersion(version uint8) error {
	return fmt.Errorf("%w (wire version %d, not %d); run one release in every process",
		ErrOtherVersion, version, WireVersion)
}
