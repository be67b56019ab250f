package binlogcheck

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/config"
)

func TestFollowingKeepsWhatTheLogKeepsAndAtMostAsMuchAgain(t *testing.T) {
	const logKeeps = 10
	l, x := newLedger(1), newIDs(config.Default(), newFindings(nil), false, false)
	defer l.close()
	defer x.close()
	for gtid := events.Position(1); gtid < 100; gtid++ {
		l.add(gtid, &events.Group{})
		l.update(gtid, func(e *entry) { e.Duty = l.store(gtid, &duty{partners: gtid.String()}) })
		x.addEnding(fmt.Sprint(gtid), ending{decided: gtid}, nil)
		x.needed = max(gtid, logKeeps) - logKeeps + 1
		l.forget(x.needed, gtid+1)
		require.NoError(t, x.sweep(t.Context()))

		var groups, endings []events.Position
		for kept, e := range l.from(0) {
			require.Equal(t, kept.String(), l.duty(kept, e).partners)
			groups = append(groups, kept)
		}
		for _, record := range x.sorted.All() {
			endings = append(endings, readEnding(record[1:]).decided)
		}
		require.Equal(t, l.starts, groups[0])
		for _, kept := range [][]events.Position{groups, endings} {
			require.LessOrEqual(t, len(kept), 2*logKeeps+1)
			for needed := x.needed; needed <= gtid; needed++ {
				require.Contains(t, kept, needed)
			}
		}
	}
}

func TestFollowingRemembersAnIDLongerThanTheLog(t *testing.T) {
	found := newFindings(nil)
	x := newIDs(config.Default(), found, false, false)
	defer x.close()
	now := time.Now().UnixMicro()
	x.addEnding("again", ending{gtid: 10, decided: 11, clock: now, ended: now}, nil)
	x.needed = 50
	require.NoError(t, x.sweep(t.Context()))
	require.EqualValues(t, 50, x.oldest, "it must have pruned")

	x.addEnding("again", ending{gtid: 60, decided: 61, clock: now, ended: now}, nil)
	for range 2 {
		require.NoError(t, x.sweep(t.Context()))
		require.Equal(t, map[Kind]int{RepeatedID: 1}, found.counts)
	}
}
