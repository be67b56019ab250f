package events

// Event is one entry of the log. Events are shared between readers, and never
// change once made.
type Event interface {
	// Topic is the end of the subject that the event is stored on.
	Topic() string
	tag() tag
	code(*codec)
}

// TopicCheckpoint holds checkpoints alone, so that the latest is one lookup away.
const TopicCheckpoint = "checkpoint"

const (
	topicDecision = "decision"
	topicAdmin    = "admin"
)

// tag precedes each event in a message.
type tag uint8

const (
	tagGroup tag = iota + 1
	tagVote
	tagPrepared
	tagDecision
	tagApplied
	tagRelease
	tagTakeover
	tagFailed
	tagFloor
	tagCheckpoint
	tagRedo
	tagSnapshot
	tagDirect
	tagBarrier
	tagEnforced
	tagAccept
	tagWake
	tagRetire // the last of format 1
	tagSkip
	tagCheckpointPiece
)

var blankEvents = map[tag]func() Event{
	tagGroup:      func() Event { return new(Group) },
	tagVote:       func() Event { return new(Vote) },
	tagPrepared:   func() Event { return new(Prepared) },
	tagDecision:   func() Event { return new(Decision) },
	tagApplied:    func() Event { return new(Applied) },
	tagRelease:    func() Event { return new(Release) },
	tagTakeover:   func() Event { return new(Takeover) },
	tagFailed:     func() Event { return new(Failed) },
	tagFloor:      func() Event { return new(Floor) },
	tagCheckpoint: func() Event { return new(Checkpoint) },
	tagRedo:       func() Event { return new(Redo) },
	tagSnapshot:   func() Event { return new(Snapshot) },
	tagDirect:     func() Event { return new(Direct) },
	tagBarrier:    func() Event { return new(Barrier) },
	tagEnforced:   func() Event { return new(Enforced) },
	tagAccept:     func() Event { return new(Accept) },
	tagWake:       func() Event { return new(Wake) },
	tagRetire:     func() Event { return new(Retire) },
	tagSkip:       func() Event { return new(Skip) },

	tagCheckpointPiece: func() Event { return new(CheckpointPiece) },
}

func (*Group) tag() tag      { return tagGroup }
func (*Vote) tag() tag       { return tagVote }
func (*Prepared) tag() tag   { return tagPrepared }
func (*Decision) tag() tag   { return tagDecision }
func (*Applied) tag() tag    { return tagApplied }
func (*Release) tag() tag    { return tagRelease }
func (*Takeover) tag() tag   { return tagTakeover }
func (*Failed) tag() tag     { return tagFailed }
func (*Floor) tag() tag      { return tagFloor }
func (*Checkpoint) tag() tag { return tagCheckpoint }
func (*Redo) tag() tag       { return tagRedo }
func (*Snapshot) tag() tag   { return tagSnapshot }
func (*Direct) tag() tag     { return tagDirect }

// Topic implements Event.
func (*Group) Topic() string { return "group" }

// Topic implements Event.
func (v *Vote) Topic() string { return "vote." + v.Shard }

// Topic implements Event.
func (p *Prepared) Topic() string { return "vote." + p.Shard }

// Topic implements Event.
func (*Decision) Topic() string { return topicDecision }

// Topic implements Event.
func (a *Applied) Topic() string { return "applied." + a.Shard }

// Topic implements Event.
func (*Release) Topic() string { return topicDecision }

// Topic implements Event.
func (*Takeover) Topic() string { return topicAdmin }

// Topic implements Event.
func (*Failed) Topic() string { return topicAdmin }

// Topic implements Event.
func (f *Floor) Topic() string { return "applied." + f.Shard }

// Topic implements Event.
func (*Checkpoint) Topic() string { return TopicCheckpoint }

// Topic implements Event.
func (r *Redo) Topic() string { return "vote." + r.Shard }

// Topic implements Event.
func (*Snapshot) Topic() string { return "snapshot" }

// Topic implements Event.
func (*Direct) Topic() string { return topicAdmin }
