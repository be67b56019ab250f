package events

// TopicSkip holds Skip events alone, so that a reader that has stopped finds them without reading on.
const TopicSkip = "skip"

// Skip is an operator's word that an earlier message, which is damaged, is given
// up. The first that names a message counts. None counts for one that can be read.
type Skip struct {
	Message uint64
	// Resume is zero if the message is to be read as one without events. Otherwise
	// its events had counted before the damage, so that a fold without them would go
	// astray: it is a hole, and Resume is the checkpoint that readers start from.
	Resume Position
	Note
}

func (*Skip) tag() tag { return tagSkip }

// Topic implements Event.
func (*Skip) Topic() string { return TopicSkip }

func (s *Skip) code(c *codec) {
	number(c, &s.Message)
	number(c, &s.Resume)
	s.Note.code(c)
}
