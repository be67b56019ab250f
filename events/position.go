package events

import "fmt"

const indexBits = 16

// maxEvents is how many events one message may hold.
const maxEvents = 1 << indexBits

// Position is an event's place in the log: its message's sequence and its
// index there. Positions compare in log order, and zero is before them all.
//
// A group's position is its GTID. A takeover's position is the shard's epoch.
type Position uint64

// At is the position of event index of message seq.
func At(seq uint64, index int) Position { return Position(seq<<indexBits | uint64(index)) }

// Seq is the sequence of the event's message.
func (p Position) Seq() uint64 { return uint64(p) >> indexBits }

// Index is the event's index in its message.
func (p Position) Index() int { return int(p & (maxEvents - 1)) }

func (p Position) String() string { return fmt.Sprintf("%d.%d", p.Seq(), p.Index()) }

// MarshalText writes the position as people read it.
func (p Position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (p *Position) UnmarshalText(text []byte) error {
	var seq uint64
	var index uint16
	if _, err := fmt.Sscanf(string(text), "%d.%d", &seq, &index); err != nil {
		return fmt.Errorf("position %q: %w", text, err)
	}
	*p = At(seq, int(index))
	return nil
}

// Round names one attempt to run a group. Attempts count from 0.
type Round struct {
	GTID Position
	N    int
}

func (r Round) String() string { return fmt.Sprintf("%s/%d", r.GTID, r.N) }
