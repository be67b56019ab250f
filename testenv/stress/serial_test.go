package stress

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var x, y = listKey{"a", 0}, listKey{"b", 0}

func add(key listKey) access               { return access{key: key, appends: true} }
func read(key listKey, seen string) access { return access{key: key, reads: true, seen: seen} }

// concurrent makes transactions t0, t1, … that all begin before any ends.
func concurrent(accesses ...[]access) (transactions []*listTransaction) {
	for i, a := range accesses {
		transactions = append(transactions, &listTransaction{id: fmt.Sprint("t", i), number: i, began: i, ended: len(accesses) + i, accesses: a})
	}
	return transactions
}

func oneByOne(accesses ...[]access) []*listTransaction {
	transactions := concurrent(accesses...)
	for i, t := range transactions {
		t.began, t.ended = 2*i, 2*i+1
	}
	return transactions
}

func TestAnomaliesAreNamed(t *testing.T) {
	type a = []access
	const cycle = "must come before the next: t0, t1, t0"
	for name, c := range map[string]struct {
		history    []*listTransaction
		x, y, want string
	}{
		"lost update":        {concurrent(a{add(x)}, a{add(x)}), "1 ", "", "lacks item 0, which t0 appended"},
		"half a transaction": {concurrent(a{add(x), add(y)}), "0 ", "", "list 0 of shard b lacks item 0"},
		"applied twice":      {concurrent(a{add(x)}), "0 0 ", "", "item 0 more often"},
		"from nowhere":       {concurrent(a{add(x)}), "0 7 ", "", "item 7 more often"},
		"dirty read":         {concurrent(a{add(x)}, a{add(x)}, a{read(x, "1 ")}), "0 1 ", "", `t2 (item 2) read "1 "`},
		"own write unseen":   {concurrent(a{{key: x, appends: true, reads: true}}), "0 ", "", `t0 (item 0) read ""`},
		"dirty write":        {concurrent(a{add(x), add(y)}, a{add(x), add(y)}), "0 1 ", "1 0 ", cycle},
		"circular reads":     {concurrent(a{add(x), read(y, "1 ")}, a{add(y), read(x, "0 ")}), "0 ", "1 ", cycle},
		"read skew":          {concurrent(a{add(x), add(y)}, a{read(x, "0 "), read(y, "")}), "0 ", "0 ", cycle},
		"write skew":         {concurrent(a{add(x), read(y, "")}, a{add(y), read(x, "")}), "0 ", "1 ", cycle},
		"stale read":         {oneByOne(a{add(x)}, a{read(x, "")}), "0 ", "", cycle},
		"write in the past":  {oneByOne(a{add(x)}, a{add(x)}), "1 0 ", "", cycle},
		"long fork": {
			concurrent(a{add(x)}, a{add(y)}, a{read(x, "0 "), read(y, "")}, a{read(x, ""), read(y, "1 ")}), "0 ", "1 ", "t0, t2, t1, t3, t0",
		},
	} {
		assert.ErrorContains(t, checkSerial(c.history, a{read(x, c.x), read(y, c.y)}), c.want, name)
	}
}

func TestAnyOrderWithinRealTimePasses(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		history, final := playSerially(random, 1+random.IntN(60))
		require.NoError(t, checkSerial(history, final), "seed %d", seed)
	}
}

// playSerially runs each transaction at one random moment between its begin and its end.
func playSerially(random *rand.Rand, count int) (history []*listTransaction, final []access) {
	final = []access{read(x, ""), read(y, "")}
	var turns []int
	for i := range count {
		history, turns = append(history, &listTransaction{number: i}), append(turns, i, i, i)
	}
	random.Shuffle(len(turns), func(i, j int) { turns[i], turns[j] = turns[j], turns[i] })
	clock := 0
	for at, i := range turns {
		switch t := history[i]; {
		case !slices.Contains(turns[:at], i):
			t.began, clock = clock, clock+1
		case !slices.Contains(turns[at+1:], i):
			t.ended, clock = clock, clock+1
		default:
			for k := range final {
				a := access{key: final[k].key, appends: random.IntN(2) == 0, reads: random.IntN(2) == 0}
				if a.appends {
					final[k].seen += fmt.Sprint(i, " ")
				}
				a.seen = final[k].seen
				t.accesses = append(t.accesses, a)
			}
		}
	}
	return history, final
}
