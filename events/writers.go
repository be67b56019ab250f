package events

import "slices"

// maxWriters bounds Writers, as every restart brings new ones.
const maxWriters = 1024

// WriterID names one appender for as long as its process lives.
type WriterID uint64

// Writers holds the last counter of the most recent writers, oldest first.
type Writers []WriterMark

// WriterMark is a writer's last counter.
type WriterMark struct {
	Writer  WriterID
	Counter uint64
}

// Admit reports whether a message counts, and notes it if so. An append that
// timed out may land late or twice; such copies do not count.
func (w *Writers) Admit(m *Message) bool {
	if len(m.Events) == 0 {
		return false
	}
	marks := *w
	i := len(marks) - 1
	for i >= 0 && marks[i].Writer != m.Writer {
		i--
	}
	switch {
	case i >= 0 && m.Counter <= marks[i].Counter:
		return false
	case i >= 0:
		marks = slices.Delete(marks, i, i+1)
	case len(marks) == maxWriters:
		marks = slices.Delete(marks, 0, 1)
	}
	marks = append(marks, WriterMark{m.Writer, m.Counter})
	*w = marks
	return true
}
