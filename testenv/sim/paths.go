package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// path is a fault, or a rare turn of the protocol. The tests require that the
// seeds take each one that is declared.
type path int

var pathNames []string

func newPath(name string) path {
	pathNames = append(pathNames, name)
	return path(len(pathNames) - 1)
}

var (
	copyDropped        = newPath("a copy of a message is dropped")
	decisionIgnored    = newPath("a late decision is ignored")
	voteOfOldEpoch     = newPath("a vote of an old epoch is ignored")
	takeoverLost       = newPath("a takeover loses a race")
	decidedByOther     = newPath("a round is decided by another coordinator")
	abortedByTakeover  = newPath("a takeover aborts a round")
	publishedUnasked   = newPath("an outcome is published with no caller")
	deadlockBroken     = newPath("a deadlock across shards is broken")
	localDeadlock      = newPath("a server finds a deadlock")
	groupSplit         = newPath("a group is split")
	intentIsolated     = newPath("an intent gets a lane of its own")
	witnessCommitted   = newPath("a witness fails in its place")
	witnessDeferred    = newPath("a witness passes")
	storedAnswer       = newPath("an id gets its stored commit")
	idReused           = newPath("an id is reused")
	idCopied           = newPath("a keeper copies an outcome")
	idCollected        = newPath("a keeper collects an outcome from another shard")
	idContested        = newPath("an id is contested")
	idFoundElsewhere   = newPath("a shard with no other part in a transaction knows its id")
	joinedLate         = newPath("a shard joins a cluster that is at work")
	allAsked           = newPath("a group asks every shard")
	intentRefused      = newPath("a shard refuses an intent")
	intentExpired      = newPath("an intent expires")
	intentTimedOut     = newPath("a slow intent times out")
	waiterTimedOut     = newPath("an outsider or a fault makes an intent time out")
	waiterRetried      = newPath("an intent that timed out behind another runs again")
	sessionVictim      = newPath("an interactive transaction is a deadlock's victim")
	sessionCommitted   = newPath("an interactive transaction commits through the log")
	committedDirectly  = newPath("an interactive transaction commits directly")
	rollbackKept       = newPath("a rollback gets a home row")
	namedTwice         = newPath("two interactive transactions have one id")
	leaseExpired       = newPath("a lease runs out")
	stepReplayed       = newPath("an interactive transaction is replayed")
	snapshotRead       = newPath("a snapshot is read")
	committedEarly     = newPath("a shard commits before the decision")
	decidedOnOffers    = newPath("a decision carries the votes")
	undone             = newPath("an early commit is undone")
	lossFoundLate      = newPath("a shard that serves is failed by an earlier owner's tallies")
	lostInDoubt        = newPath("a direct commit that was never acknowledged is lost")
	lostWithItsWitness = newPath("a direct commit is lost with the only participant that knew of it")
	cancelled          = newPath("a running round is cancelled")
	pingFailed         = newPath("a ping finds a transaction dead")
	reportedStalled    = newPath("a shard says that it is stalled")
	fencedOff          = newPath("a fence kills a transaction")
	fenceOvertaken     = newPath("a fence finds a later epoch")
	replayed           = newPath("a commit is replayed")
	branchCommitted    = newPath("recovery commits a branch")
	branchRolledBack   = newPath("recovery rolls a branch back")
	recoveredFromFloor = newPath("recovery starts from a floor")
	restoredOpenGroups = newPath("a role starts from a checkpoint with open groups")
	trimmed            = newPath("the log is trimmed")
	readerOvertaken    = newPath("trimming overtakes a reader")
	failedWithCause    = newPath("a shard that lost commits for good is failed")
)

// Coverage counts how often each fault fired, and each rare path was taken.
type Coverage []int

// NewCoverage gives one that has counted nothing.
func NewCoverage() Coverage { return make(Coverage, len(pathNames)) }

// Missed names what never happened.
func (c Coverage) Missed() (names []string) {
	for p, count := range c {
		if count == 0 {
			names = append(names, pathNames[p])
		}
	}
	return names
}

func (c Coverage) String() string {
	var text strings.Builder
	for p, count := range c {
		fmt.Fprintf(&text, "%10d  %s\n", count, pathNames[p])
	}
	return text.String()
}

func (o *oracle) countIgnored(event events.Event) {
	switch e := event.(type) {
	case *events.Group:
		o.c.took(copyDropped, "log")
	case *events.Decision:
		o.c.took(decisionIgnored, "log")
	case *events.Takeover:
		o.c.took(takeoverLost, "log")
	case *events.Vote:
		if e.Epoch != o.state.Shard(e.Shard).Epoch {
			o.c.took(voteOfOldEpoch, "log")
		}
	}
}

func (o *oracle) countReports(g *projector.Group, vote *events.Vote) {
	if g.Spec.Asked != nil {
		o.c.took(allAsked, "log")
	}
	for _, report := range vote.Reports {
		if report.Contested {
			o.c.took(idContested, "log")
		} else if report.Stored != nil && !g.Touches(report.Intent, vote.Shard) {
			o.c.took(idFoundElsewhere, "log")
		}
	}
}

func (o *oracle) countDecision(c projector.Change, d *events.Decision) {
	count := func(p path, taken bool) {
		if taken {
			o.c.took(p, "log")
		}
	}
	planned := func(fate events.Fate) bool {
		return slices.ContainsFunc(d.Plan, func(x events.Exclusion) bool { return x.Fate == fate })
	}
	count(decidedByOther, c.Record.Writer != c.Group.Owner)
	count(decidedOnOffers, len(d.Votes) > 0)
	count(groupSplit, d.Verdict == events.Split)
	count(intentIsolated, planned(events.FateIsolated))
	count(witnessDeferred, planned(events.FateDeferred))
	count(deadlockBroken, strings.HasPrefix(d.Reason, "deadlock"))
}
