package events

// Vote is what a shard found when it ran a round. Unless it stalled, the shard
// holds its transaction open until the decision. With its group, a vote is the
// redo log.
type Vote struct {
	Shard string
	Epoch Position
	Round Round
	// Stall, if set, says why the shard gave the round up.
	Stall Stall
	// Suspect is the intent that was running at the stall, or NoSuspect.
	Suspect int
	// Cause is the error behind a StallBusy. It is nil if the round only had to wait its
	// turn, or for the server: those pass by themselves, however often they come.
	Cause *Error `format:"2"`
	// Wrote says that the transaction holds a marker. One that only read has none.
	Wrote bool
	// XA says that the shard will prepare with XA, and report Prepared.
	XA bool
	// SQLMode and TimeZone are the settings that a replay must use.
	SQLMode, TimeZone string
	// Settings has the other variables that a result may depend on, unless they have their usual values.
	Settings []Setting `format:"2"`
	// Zones says what SystemZone meant, and each other time zone that the round named,
	// and ZoneTables whether the server had its time zone tables. Like Settings, they are
	// only in a vote that may be replayed.
	Zones      []Zone `format:"2"`
	ZoneTables bool   `format:"2"`
	// Updated is how many rows the UPDATE statements changed, witnesses aside.
	Updated uint64
	// Reports, in ascending order, covers each intent that ran a statement on
	// the shard or that has a row there already.
	Reports []Report
	// Redo has the Steps of an interactive transaction.
	Redo string
	// RedoBefore counts the bytes of the Redo events that come first.
	RedoBefore int `format:"2"`
	// TwoPhase, if set, says why the shard cannot commit a one-phase group in one phase.
	TwoPhase string
	// Slow says that the round took long, though it waited for no lock.
	Slow bool

	// earlier has the Redo pieces, once a fold has put them with the vote.
	earlier []string
}

// NoSuspect is the Suspect of a stall that no one intent caused.
const NoSuspect = -1

// Stall is why a shard gave up a round.
type Stall uint8

// The stalls. Their numbers are stored in the log.
const (
	NoStall Stall = iota
	// StallSlow means that a statement was slow, waited or ran out of resources.
	StallSlow
	// StallOversize means that the group took too long, or its vote would not fit.
	StallOversize
	// StallBusy means that the same work may pass a moment later.
	StallBusy
)

// Report is what one intent did on one shard.
type Report struct {
	Intent int
	// Results has an entry for each of the intent's statements on this shard
	// that passed, in order, up to the first that did not.
	Results []Result
	// Generated has the indexes of the Results whose LastInsertID the server
	// drew. A replay must draw the same.
	Generated []int
	// Borrowed has the values of those statements' insert_id arguments, in order.
	Borrowed []uint64
	// Failure is set if a statement failed, or was refused (CodeInvalid).
	Failure *Error
	// Stored is set if the id has a row already; then nothing ran.
	Stored *Stored
	// Contested says that the shard cannot yet tell whether the id is free; then nothing ran.
	Contested bool `format:"2"`
}
