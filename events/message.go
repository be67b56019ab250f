package events

import (
	"errors"
	"fmt"
	"time"
)

// FormatVersion is the version of the log's binary format. Every earlier one can be read too.
const FormatVersion = 2

// MaxEventBytes is the largest event that fits a NATS message of 1 MiB, with
// room for headers.
const MaxEventBytes = 1<<20 - 4<<10

// LogID tells a log from any other, even one of the same name.
type LogID uint64

func (id LogID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// Message is one message of the log.
type Message struct {
	// Seq, Subject, Time and Size come from the stream.
	Seq     uint64
	Subject string
	Time    time.Time
	Size    int

	Writer  WriterID
	Counter uint64
	// Events is empty if the message is stray or damaged.
	Events []Event

	// Stray says that the message is not Lockstep's, or is another log's.
	Stray bool
	// Damage says why the message cannot be read, and Skip that an operator has given it up.
	Damage error
	Skip   *Skip
}

// Record is an event with its place in the log.
type Record struct {
	Position Position
	Writer   WriterID
	Time     time.Time
	Event    Event
}

// Record gives event i of the message.
func (m *Message) Record(i int) Record {
	return Record{Position: At(m.Seq, i), Writer: m.Writer, Time: m.Time, Event: m.Events[i]}
}

// Reasons why a log cannot be read, which no retry mends.
var (
	// ErrNewerFormat means that a later release wrote to the log.
	ErrNewerFormat = errors.New("the log has a message in a newer format; upgrade this Lockstep")
	// ErrDamaged means that a message of the log is not as any release writes one.
	ErrDamaged = errors.New("it is damaged")
	// ErrReplaced means that the stream is no longer the one that was opened.
	ErrReplaced = errors.New("the log stream was deleted, replaced or put back to an older copy")
	// ErrHole means that a message that is needed is gone.
	ErrHole = errors.New("the log has a hole")
)

// EncodeMessage packs the first event, and those that follow it for as long as
// they have its topic and fit. It returns how many it packed.
func EncodeMessage(log LogID, writer WriterID, counter uint64, queue []Event) (data []byte, packed int) {
	c := codec{out: append(prefix(log), FormatVersion)}
	number(&c, &writer)
	number(&c, &counter)
	topic := queue[0].Topic()
	for _, event := range queue[:min(len(queue), maxEvents)] {
		// A reader that starts from a checkpoint looks only at each message's first event.
		if event.Topic() != topic || packed > 0 && topic == TopicCheckpoint {
			break
		}
		before := len(c.out)
		c.out = append(c.out, byte(event.tag()))
		if event.code(&c); packed > 0 && len(c.out) > MaxEventBytes {
			return seal(c.out[:before]), packed
		}
		packed++
	}
	return seal(c.out), packed
}

// ByTopic brings each topic's events together, so that they can share a message.
func ByTopic(queue []Event) {
	if len(queue) < 3 {
		return
	}
	var topics []string
	byTopic := map[string][]Event{}
	for _, event := range queue {
		topic := event.Topic()
		if byTopic[topic] == nil {
			topics = append(topics, topic)
		}
		byTopic[topic] = append(byTopic[topic], event)
	}
	for _, topic := range topics {
		queue = queue[copy(queue, byTopic[topic]):]
	}
}

// EncodedSize is how many bytes an event takes in a message of its own.
func EncodedSize(event Event) int { return len(encode(event.code)) }

// DecodeMessage reads what EncodeMessage wrote, whole or not at all. It fails with
// ErrDamaged or ErrNewerFormat. What is surely not the log's gives a Stray message.
func DecodeMessage(log LogID, data []byte) (*Message, error) {
	own := prefix(log)
	if stray(own, data) {
		return &Message{Size: len(data), Stray: true}, nil
	}
	body, err := unseal(own, data)
	if err != nil {
		return nil, err
	}
	m := &Message{Size: len(data)}
	if err := m.read(&codec{reading: true, in: string(body)}); err != nil {
		return nil, damaged(err)
	}
	return m, nil
}

func (m *Message) read(c *codec) error {
	number(c, &c.format)
	number(c, &m.Writer)
	number(c, &m.Counter)
	if c.in == "" {
		return errCutShort
	}
	for c.in != "" {
		index, kind := len(m.Events), tag(c.take(1)[0])
		blank := blankEvents[kind]
		if blank == nil || kind > tagRetire && !c.since(2) {
			return fmt.Errorf("its event %d has the tag %d, which is unknown in format %d", index, kind, c.format)
		}
		event := blank()
		event.code(c)
		if c.bad || index == maxEvents {
			return fmt.Errorf("its event %d is cut short or malformed", index)
		}
		m.Events = append(m.Events, event)
	}
	return nil
}
