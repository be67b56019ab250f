package events

import (
	"iter"
	"math"
)

// RedoPieceBytes is how much of a redo log one event holds.
const RedoPieceBytes = 768 << 10

// Redo is a piece of an interactive transaction's redo log on one shard. The
// vote follows with the last.
type Redo struct {
	Shard string
	Epoch Position
	Round Round
	Data  string
}

// AppendStep adds a step to a redo log.
func AppendStep(redo []byte, step *Step) []byte {
	c := codec{out: redo}
	step.code(&c)
	return c.out
}

// Steps reads a whole redo log.
func Steps(redo string) iter.Seq2[*Step, error] {
	return func(yield func(*Step, error) bool) {
		for c := (codec{reading: true, in: redo}); c.in != ""; {
			step := new(Step)
			step.code(&c)
			if c.bad || step.Params < 0 || step.Params > math.MaxUint16 {
				yield(nil, errMalformed)
				return
			}
			if step.Protocol == ViaPrepared {
				step.Args = step.ParamValues()
			}
			if !yield(step, nil) {
				return
			}
		}
	}
}

// Split gives the events that log a vote, however long its Redo.
func (v *Vote) Split() (pieces []Event) {
	last := *v
	for ; len(last.Redo) > RedoPieceBytes; last.Redo = last.Redo[RedoPieceBytes:] {
		pieces = append(pieces, &Redo{Shard: v.Shard, Epoch: v.Epoch, Round: v.Round, Data: last.Redo[:RedoPieceBytes]})
		last.RedoBefore += RedoPieceBytes
	}
	return append(pieces, &last)
}
