package events

import (
	"slices"
	"strings"
)

// A checkpoint grows with the open groups, the shards and their barriers, and none of these has
// a bound that one message would hold. So a long one is packed tightly, and cut into pieces.
// The last piece takes the checkpoint's place in the log, and tells the fold all that it needs.
// Only a reader that starts there looks the others up.

const (
	// TopicPieces holds all but the last piece of each long checkpoint.
	TopicPieces = "pieces"
	// ShortTrail is the longest trail of a checkpoint that is logged as it is.
	ShortTrail = 4096
)

// CheckpointPiece is a piece of a long checkpoint.
type CheckpointPiece struct {
	// Through and Needs are the checkpoint's.
	Through, Needs uint64
	// Offset counts the bytes of the pieces that come first.
	Offset int
	Data   string
	Last   bool
}

func (*CheckpointPiece) tag() tag { return tagCheckpointPiece }

// Topic implements Event.
func (p *CheckpointPiece) Topic() string {
	if p.Last {
		return TopicCheckpoint
	}
	return TopicPieces
}

func (p *CheckpointPiece) code(c *codec) {
	number(c, &p.Through)
	number(c, &p.Needs)
	number(c, &p.Offset)
	c.text(&p.Data)
	c.flag(&p.Last)
}

// CheckpointOf gives the checkpoint that an event puts in the log, or nil. Of a long one,
// only Through and Needs are known.
func CheckpointOf(event Event) *Checkpoint {
	if k, ok := event.(*Checkpoint); ok {
		return k
	}
	piece, ok := event.(*CheckpointPiece)
	if !ok || !piece.Last {
		return nil
	}
	k := &Checkpoint{Through: piece.Through}
	if piece.Needs <= piece.Through {
		k.Trail = []Position{At(piece.Needs, 0)}
	}
	return k
}

// WholeCheckpoint is what the pieces of a checkpoint hold.
type WholeCheckpoint struct {
	Checkpoint
	// Unapplied has all of Trail that belongs to groups which some shard has yet to apply.
	// The other groups only wait for their messages to be published.
	Unapplied []Position
}

func (w *WholeCheckpoint) code(c *codec) {
	number(c, &w.Through)
	list(c, &w.Writers, (*WriterMark).code)
	list(c, &w.Shards, (*ShardState).code)
	w.Active.code(c)
	ascending(c, &w.Trail)
	ascending(c, &w.Unapplied)
}

// ascending codes each position by its distance from the last, which mostly takes one byte.
func ascending(c *codec, positions *[]Position) {
	var seq uint64
	list(c, positions, func(p *Position, c *codec) {
		step, index := (p.Seq()-seq)<<1, uint16(p.Index())
		if index != 0 {
			step |= 1
		}
		number(c, &step)
		if step&1 != 0 {
			number(c, &index)
		}
		seq += step >> 1
		if c.reading {
			*p = At(seq, int(index))
		}
	})
}

// Split gives the events that log a checkpoint, however long it is.
func (w *WholeCheckpoint) Split() (pieces []Event) {
	if len(w.Trail) <= ShortTrail && EncodedSize(&w.Checkpoint) <= RedoPieceBytes {
		return []Event{&w.Checkpoint}
	}
	data, offset := encode(w.code), 0
	for chunk := range slices.Chunk(data, RedoPieceBytes) {
		pieces = append(pieces, &CheckpointPiece{
			Through: w.Through, Needs: w.Needs(), Offset: offset, Data: string(chunk), Last: offset+len(chunk) == len(data),
		})
		offset += len(chunk)
	}
	return pieces
}

// JoinCheckpoint reads the data of all of a checkpoint's pieces.
func JoinCheckpoint(pieces []string) (*WholeCheckpoint, error) {
	w := new(WholeCheckpoint)
	if err := decode([]byte(strings.Join(pieces, "")), w.code); err != nil {
		return nil, damaged(err)
	}
	return w, nil
}
