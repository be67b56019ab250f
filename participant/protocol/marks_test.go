package protocol

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

// settle does Mark jobs and logs events until the machine wants no more.
func (b bench) settle() {
	for busy := true; busy; {
		effects := b.Effects()
		busy = len(effects.Append) > 0
		for _, job := range effects.Jobs {
			if job.Kind == Mark {
				b.Done(b.now, job, Result{})
				busy = true
			}
		}
		b.log(self, effects.Append...)
	}
}

func (b bench) serve(found Standing) {
	job, _ := b.claim()
	b.Done(b.now, job, Result{Standing: found})
	b.settle()
}

func (b bench) write() (Ticket, Tally) {
	ticket := b.Ask(Write, b.Stamp())
	b.settle()
	tally, granted := b.Tally(ticket)
	require.True(b.t, granted)
	return ticket, tally
}

func TestAnOwnerLogsJustWhatItAcknowledged(t *testing.T) {
	b := newBench(t)
	b.serve(Standing{})
	first, _ := b.write()
	inDoubt, _ := b.write()
	require.True(t, b.Acknowledge(first))
	b.Finish(first)
	b.Finish(inDoubt)
	late, tally := b.write()
	assert.Equal(t, Tally{Epoch: b.epoch, Slot: 0, After: 1, Number: 2}, tally)

	b.log(rival, &events.Takeover{Shard: "a", Replaces: b.epoch})
	assert.False(t, b.Acknowledge(late))
	b.settle()
	assert.False(t, b.logged().Direct.Open)
	assert.Equal(t, []uint64{1, 0}, b.logged().Direct.Tallies)
}

// rivalOpens has another participant begin direct commits and be deposed. It gives its last word, with two commits.
func (b bench) rivalOpens() (last *events.Direct) {
	b.rivalLeaves(func(epoch events.Position) {
		b.log(rival, &events.Direct{Shard: "a", Identity: 7, Epoch: epoch, Mark: 1, Open: true})
		last = &events.Direct{Shard: "a", Identity: 7, Epoch: epoch, Mark: 1, Tallies: []uint64{2}}
	})
	return last
}

func TestADeposedOwnerFailsAShardThatLacksItsCommit(t *testing.T) {
	for _, has := range []uint64{1, 2} {
		for _, recovering := range []bool{true, false} {
			b := newBench(t)
			last := b.rivalOpens()
			job, _ := b.claim()
			if recovering {
				b.log(rival, last)
			}
			found := Standing{Mark: 1, Tallies: map[TallyRow]uint64{{last.Epoch, 0}: has}}
			b.Done(b.now, job, Result{Standing: found})
			b.settle()
			b.log(rival, last)
			b.settle()
			assert.Equal(t, has < 2, b.logged().Failure != nil, "it has %d; recovering: %t", has, recovering)

			found.Mark = b.logged().Direct.Mark
			later := found.checkDirects(b.logged().Directs())
			assert.Equal(t, has < 2, later != nil, "nor does a later recovery differ")
		}
	}
}

func TestADoubtThatIsSettledDuringRecoveryFailsNothing(t *testing.T) {
	b := newBench(t)
	last := b.rivalOpens()
	job, _ := b.claim()
	doubt := Standing{Mark: 1, Server: 2}.check(job)
	require.NotNil(t, doubt)
	b.log(rival, last)
	b.Done(b.now, job, Result{Err: doubt})
	b.settle()
	assert.Nil(t, b.logged().Failure)
}

func TestWhichServersPassForWhole(t *testing.T) {
	formatOne := events.Direct{Mark: 5, Server: 1, Open: true, SemiSync: true}
	open := events.Direct{Mark: 5, Server: 1, Identity: 7, Open: true}
	closed := events.Direct{Mark: 5, Server: 1, Identity: 7, Tallies: []uint64{1, 1}}
	tallies := func(first, second uint64) map[TallyRow]uint64 {
		return map[TallyRow]uint64{{Slot: 0}: first, {Slot: 1}: second}
	}
	for name, c := range map[string]struct {
		logged events.Direct
		found  Standing
		whole  bool
	}{
		"format 1, the same server":      {formatOne, Standing{Mark: 5, Server: 1, Identity: 8}, true},
		"format 1, an older copy":        {formatOne, Standing{Mark: 4, Server: 1}, false},
		"format 1, a semi-sync replica":  {formatOne, Standing{Mark: 5, Server: 2}, false},
		"format 1, closed, a replica":    {events.Direct{Mark: 5, Server: 1}, Standing{Mark: 5, Server: 2}, true},
		"open, the same server":          {open, Standing{Mark: 5, Server: 1, Identity: 7}, true},
		"open, a copy with the same id":  {open, Standing{Mark: 5, Server: 1, Identity: 8}, false},
		"closed, a replica with all":     {closed, Standing{Mark: 5, Server: 2, Tallies: tallies(1, 1)}, true},
		"closed, as many but not theirs": {closed, Standing{Mark: 5, Server: 1, Tallies: tallies(2, 0)}, false},
	} {
		assert.Equal(t, c.whole, c.found.checkDirects([]events.Direct{c.logged}) == nil, name)
	}
}

func TestADirectCommitFollowsASnapshotThatItsClientMayHaveOutrun(t *testing.T) {
	b := newBench(t)
	b.serve(Standing{})
	opening, _ := b.write()
	b.Finish(opening)

	// Another shard has read the next message, and has then acknowledged a commit.
	later := b.AskAfter(Write, b.Stamp(), b.state.Seq+1)
	require.Empty(t, b.Effects().Granted)
	b.log(rival, &events.Snapshot{Readers: []events.Key{{1}}})
	effects := b.Effects()
	require.Empty(t, effects.Granted)
	require.Equal(t, OpenViews, effects.Jobs[0].Kind)
	b.Done(b.now, effects.Jobs[0], Result{})
	assert.Equal(t, []Ticket{later}, b.Effects().Granted)
}
