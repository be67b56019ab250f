package stress

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

type listKey struct {
	shard string
	id    int
}

func (k listKey) String() string { return fmt.Sprintf("list %d of shard %s", k.id, k.shard) }

// access is what a transaction did with one list. If it did both, it read after it appended.
type access struct {
	key            listKey
	appends, reads bool
	seen           string
}

// listTransaction is a committed transaction. What it appends is its number and a space.
type listTransaction struct {
	id     string
	number int
	// began and ended are readings of a clock that counts only these, from 0.
	began, ended int
	accesses     []access
}

// checkSerial fails unless some order of the transactions gives what each read
// and the final lists, and has each before all that began after its end. Its
// time is linear in what was read.
func checkSerial(transactions []*listTransaction, final []access) error {
	g := newPrecedence(transactions)
	for _, list := range final {
		order, err := g.writeOrder(list)
		if err != nil {
			return err
		}
		if err := g.addReads(list, order); err != nil {
			return err
		}
	}
	if cycle := g.cycle(); cycle != nil {
		return fmt.Errorf("each of these must come before the next: %s", strings.Join(cycle, ", "))
	}
	return nil
}

// precedence says what must come before what. Its nodes are the transactions
// and then the clock's readings, which give real time with few edges.
type precedence struct {
	transactions []*listTransaction
	next         [][]int
}

func newPrecedence(transactions []*listTransaction) *precedence {
	n := len(transactions)
	g := &precedence{transactions: transactions, next: make([][]int, 3*n)}
	for node := n + 1; node < 3*n; node++ {
		g.add(node-1, node)
	}
	for _, t := range transactions {
		g.add(n+t.began, t.number)
		g.add(t.number, n+t.ended)
	}
	return g
}

func (g *precedence) add(before, after int) {
	if before != after {
		g.next[before] = append(g.next[before], after)
	}
}

// writeOrder gives a list's writers in order, if it has each of them once and nothing else.
func (g *precedence) writeOrder(list access) ([]int, error) {
	missing := map[string]*listTransaction{}
	for _, t := range g.transactions {
		if slices.ContainsFunc(t.accesses, func(a access) bool { return a.key == list.key && a.appends }) {
			missing[strconv.Itoa(t.number)] = t
		}
	}
	var order []int
	for item := range strings.FieldsSeq(list.seen) {
		t := missing[item]
		if t == nil {
			return nil, fmt.Errorf("%s has item %s more often than it was appended: %q", list.key, item, list.seen)
		}
		delete(missing, item)
		if order = append(order, t.number); len(order) > 1 {
			g.add(order[len(order)-2], t.number)
		}
	}
	for item, t := range missing {
		return nil, fmt.Errorf("%s lacks item %s, which %s appended: %q", list.key, item, t.id, list.seen)
	}
	return order, nil
}

// addReads puts each reader after the last writer that it saw, and before the next.
func (g *precedence) addReads(list access, order []int) error {
	for _, t := range g.transactions {
		i := slices.IndexFunc(t.accesses, func(a access) bool { return a.key == list.key && a.reads })
		if i < 0 {
			continue
		}
		a := t.accesses[i]
		count := strings.Count(a.seen, " ")
		if !strings.HasPrefix(list.seen, a.seen) || a.appends && (count == 0 || order[count-1] != t.number) {
			return fmt.Errorf("%s (item %d) read %q from %s, which ends as %q", t.id, t.number, a.seen, list.key, list.seen)
		}
		if count > 0 {
			g.add(order[count-1], t.number)
		}
		if count < len(order) {
			g.add(t.number, order[count])
		}
	}
	return nil
}

// cycle gives the ids of the transactions on a cycle, the first again at the end, or nil.
func (g *precedence) cycle() []string {
	onPath, cleared := make([]bool, len(g.next)), make([]bool, len(g.next))
	var path []int
	var finds func(node int) bool
	finds = func(node int) bool {
		if onPath[node] {
			path = path[slices.Index(path, node):]
			return true
		}
		if cleared[node] {
			return false
		}
		onPath[node], path = true, append(path, node)
		if slices.ContainsFunc(g.next[node], finds) {
			return true
		}
		onPath[node], cleared[node], path = false, true, path[:len(path)-1]
		return false
	}
	for node := range g.transactions {
		if finds(node) {
			return g.name(path)
		}
	}
	return nil
}

func (g *precedence) name(cycle []int) (ids []string) {
	for _, node := range cycle {
		if node < len(g.transactions) {
			ids = append(ids, g.transactions[node].id)
		}
	}
	return append(ids, ids[0])
}
