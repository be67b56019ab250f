package eventlog

import "sync/atomic"

// written has the sequences of the latest messages that a Log's appenders stored, each in the slot that it gives.
type written [4096]atomic.Uint64

func (w *written) slot(seq uint64) *atomic.Uint64 { return &w[seq%uint64(len(w))] }

// Wrote reports whether one of this Log's appenders stored a message. It forgets all but the recent ones.
func (l *Log) Wrote(seq uint64) bool { return l.written.slot(seq).Load() == seq }
