package stress

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// maxWave leaves each fault a shard to probe that no other one disturbs.
const maxWave = 3

// fault is one planned injection.
type fault struct {
	*kind
	// shard is its target, unless its scope is wider.
	shard string
	seed  uint64
}

func (f fault) String() string {
	if f.scope >= coordinators {
		return f.name
	}
	return f.name + " on " + f.shard
}

// plan deals waves of faults, from the seed alone.
type plan struct {
	rand *rand.Rand
	// cards has each kind as often as its weight. Leaders are dealt from a
	// shuffled copy, so that a long run has every kind.
	cards, deck []*kind
	endings     []fault
}

func newPlan(opts Options) (*plan, error) {
	known := slices.Concat(Kinds(opts.Topology, opts.Disks), Loads())
	for _, name := range opts.Only {
		if !opts.Disks && slices.Contains(DiskKinds(), name) {
			return nil, fmt.Errorf("fault %s needs --disks", name)
		}
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("topology %s has no fault %.40q; it has %s", opts.Topology, name, strings.Join(known, ", "))
		}
	}
	p := &plan{rand: rand.New(rand.NewPCG(opts.Seed, 0))}
	for _, k := range slices.Concat(kindsWith(opts.Disks), loads) {
		if slices.Contains(opts.Only, k.name) {
			p.cards = append(p.cards, &k)
		} else if len(opts.Only) == 0 && slices.Contains(known, k.name) {
			p.cards = append(p.cards, slices.Repeat([]*kind{&k}, k.weight)...)
		}
	}
	if len(p.cards) == 0 {
		return nil, fmt.Errorf("%s can only end a run; name another fault too", strings.Join(opts.Only, ", "))
	}
	if opts.Faults > 0 && !slices.ContainsFunc(p.cards, func(k *kind) bool { return !isLoad(k.name) }) {
		return nil, errors.New("a load does not count as a fault; name a fault too, or give --duration in place of --faults")
	}
	for _, k := range endings {
		if len(opts.Only) == 0 || slices.Contains(opts.Only, k.name) {
			p.endings = append(p.endings, fault{kind: &k, shard: pick(p.rand, freeShards(nil, &k))})
		}
	}
	return p, nil
}

// wave gives faults that may run at once, or one load. None takes longer than the first.
func (p *plan) wave() (wave []fault) {
	if len(p.deck) == 0 {
		p.deck = p.shuffled()
	}
	leader := p.deck[0]
	p.deck = p.deck[1:]
	for _, k := range append([]*kind{leader}, p.shuffled()...) {
		if free := freeShards(wave, k); len(wave) < maxWave && k.weight >= leader.weight && len(free) > 0 {
			wave = append(wave, fault{kind: k, shard: pick(p.rand, free), seed: p.rand.Uint64()})
		}
	}
	return wave
}

func (p *plan) shuffled() []*kind {
	cards := slices.Clone(p.cards)
	p.rand.Shuffle(len(cards), func(i, j int) { cards[i], cards[j] = cards[j], cards[i] })
	return cards
}

// freeShards lists where a kind could run beside a wave.
func freeShards(wave []fault, k *kind) []string {
	if slices.ContainsFunc(wave, func(f fault) bool {
		return max(f.scope, k.scope) == everything || min(f.scope, k.scope) == coordinators
	}) {
		return nil
	}
	return slices.DeleteFunc(undisturbed(wave), func(name string) bool {
		return k.scope == soleWriterShard && !soleWriters[name] || k.scope == xaShard && soleWriters[name]
	})
}

// undisturbed lists the shards that are the target of none of the faults.
func undisturbed(faults []fault) []string {
	return slices.DeleteFunc(slices.Clone(shardNames), func(name string) bool {
		return slices.ContainsFunc(faults, func(f fault) bool { return f.scope < coordinators && f.shard == name })
	})
}
