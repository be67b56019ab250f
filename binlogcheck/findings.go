package binlogcheck

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/internal/timing"
)

// findings gathers violations, limits and progress. It is safe for concurrent
// use, and makes the caller's callbacks one at a time.
type findings struct {
	mu       sync.Mutex
	found    func(Violation)
	listed   map[heading][]Violation
	counts   map[Kind]int
	limits   map[string]bool
	progress Progress
}

type heading struct {
	shard string
	kind  Kind
}

func newFindings(found func(Violation)) *findings {
	return &findings{found: found, listed: map[heading][]Violation{}, counts: map[Kind]int{}, limits: map[string]bool{}}
}

func (f *findings) add(v Violation) {
	f.mu.Lock()
	defer f.mu.Unlock()
	h := heading{v.Shard, v.Kind}
	// A binlog that was put back is read again from its start.
	if slices.ContainsFunc(f.listed[h], func(old Violation) bool {
		return old.Message == v.Message && old.Binlog == v.Binlog && slices.Equal(old.Rows, v.Rows)
	}) {
		return
	}
	f.count(v.Kind, 1)
	if len(f.listed[h]) < MaxListed {
		if f.listed[h] = append(f.listed[h], v); f.found != nil {
			f.found(v)
		}
	}
}

// addUnlisted counts violations that came after MaxListed others.
func (f *findings) addUnlisted(kind Kind, n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.count(kind, n)
}

func (f *findings) count(kind Kind, n int) {
	if n > 0 {
		f.counts[kind] += n
		f.progress.Violations += n
	}
}

// limit notes something that could not be checked. Each text is kept once.
func (f *findings) limit(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.limits[fmt.Sprintf(format, args...)] = true
}

func (f *findings) advance(change func(*Progress)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.progress)
}

func (f *findings) heldUp(err error) {
	f.advance(func(p *Progress) {
		if p.Trouble = ""; err != nil {
			p.Trouble = err.Error()
		}
	})
}

// showProgress calls show each second, until stop returns.
func (f *findings) showProgress(show func(Progress)) (stop func()) {
	if show == nil {
		return func() {}
	}
	done := make(chan struct{})
	go func() {
		for tick := time.Tick(timing.Fresh); ; {
			select {
			case done <- struct{}{}:
				return
			case <-tick:
				f.advance(func(p *Progress) { show(*p) })
			}
		}
	}()
	return func() { <-done }
}

func (f *findings) fill(r *Report) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r.Counts, r.Limits = f.counts, slices.Sorted(maps.Keys(f.limits))
	for _, h := range slices.SortedFunc(maps.Keys(f.listed), func(a, b heading) int {
		return cmp.Or(slices.Index(kinds, a.kind)-slices.Index(kinds, b.kind), cmp.Compare(a.shard, b.shard))
	}) {
		r.Violations = append(r.Violations, f.listed[h]...)
	}
}
