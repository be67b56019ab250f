package events

import (
	"iter"
	"math"
	"slices"
	"strings"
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

// Steps reads a whole redo log, which may be cut anywhere into pieces. It joins only as many as one step needs.
func Steps(pieces ...string) iter.Seq2[*Step, error] {
	return func(yield func(*Step, error) bool) {
		for rest, more := "", pieces; rest != "" || len(more) > 0; {
			c, step := codec{reading: true, in: rest}, new(Step)
			step.code(&c)
			switch {
			case c.bad && len(more) > 0:
				rest, more = extend(rest, more)
				continue
			case c.bad && rest == "":
				return
			case c.bad || step.Params < 0 || step.Params > math.MaxUint16:
				yield(nil, errMalformed)
				return
			case step.Protocol == ViaPrepared:
				step.Args = step.ParamValues()
			}
			if rest = c.in; !yield(step, nil) {
				return
			}
		}
	}
}

// extend at least doubles a text, if the pieces have as much, so that a long step is not copied anew for each.
func extend(text string, pieces []string) (string, []string) {
	taken, size := 0, 0
	for taken < len(pieces) && size <= len(text) {
		size += len(pieces[taken])
		taken++
	}
	if text == "" && taken == 1 {
		return pieces[0], pieces[1:]
	}
	return strings.Join(append([]string{text}, pieces[:taken]...), ""), pieces[taken:]
}

// After gives a copy of the vote that also has the Redo pieces that the log has before it.
func (v *Vote) After(pieces []string) *Vote {
	whole := *v
	whole.earlier = pieces
	return &whole
}

// Steps reads the vote's redo log.
func (v *Vote) Steps() iter.Seq2[*Step, error] {
	return Steps(append(slices.Clip(v.earlier), v.Redo)...)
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
