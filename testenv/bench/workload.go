package bench

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Workload is a kind of transaction, and the setting in which it is measured.
// With only a name and clients, it is a guarded debit on one shard and a credit on another.
type Workload struct {
	Name string `json:"name"`
	// Clients has each number of clients that Lockstep is measured with.
	Clients []int `json:"clients"`
	// Shards is the number of servers, by default 2.
	Shards int `json:"shards"`
	// Accounts is the number on each shard, by default 100,000.
	Accounts int `json:"accounts"`
	// Statements is the number of debits and credits in a transfer, by default 2.
	Statements int `json:"statements"`
	// Ledger adds an INSERT on each side, with a text of ValueBytes.
	Ledger     bool `json:"ledger,omitzero"`
	ValueBytes int  `json:"value_bytes,omitzero"`
	// Failing is the share of transfers whose debit fails its guard.
	Failing float64 `json:"failing,omitzero"`
	// Slow adds a statement that waits for 20 ms.
	Slow bool `json:"slow,omitzero"`
	// NewOrder replaces the transfer with an order of 5 to 15 items.
	NewOrder bool `json:"new_order,omitzero"`
	// Checkout replaces it with an order, stock and a ledger entry on three shards, and a message.
	Checkout bool `json:"checkout,omitzero"`
	// Read replaces it with a read.
	Read Read `json:"read,omitzero"`
	// Bulk replaces it with Statements inserts of ValueBytes each, on two shards.
	Bulk bool `json:"bulk,omitzero"`
	// Sysbench replaces it with this script of the sysbench program, on one shard.
	Sysbench string `json:"sysbench,omitzero"`
	// Uniform makes sysbench choose evenly among Accounts rows. By default it has 10,000, and favours 100 of them.
	Uniform bool `json:"uniform,omitzero"`
	// Memory takes the peak memory of each of Lockstep's runs.
	Memory bool `json:"memory,omitzero"`
	// OneShard keeps both sides of a transfer on one shard.
	OneShard bool `json:"one_shard,omitzero"`
	// Deadlock makes each transfer deadlock with another, which is the victim.
	Deadlock bool `json:"deadlock,omitzero"`
	// Gateway sends interactive transactions instead of intents.
	Gateway bool `json:"gateway,omitzero"`
	// BothModes measures one-phase mode too.
	BothModes bool `json:"both_modes,omitzero"`
	// Inline writes the values into the SQL.
	Inline bool `json:"inline,omitzero"`
	// OtherWriters turns sole_writer off.
	OtherWriters bool `json:"other_writers,omitzero"`
	// Queued publishes to lockstep.intents, and waits for the published outcome.
	Queued bool `json:"queued,omitzero"`
	// NATSNodes, if set, runs that many NATS servers and each role as processes of their own.
	NATSNodes int `json:"nats_nodes,omitzero"`
	// Delay is added in each direction of each link.
	Delay time.Duration `json:"delay_ns,omitzero"`
}

var workloads = []Workload{
	{Name: "spread", Clients: []int{256, 1024}},
	{Name: "shared", Clients: []int{1024}, OtherWriters: true},
	{Name: "ledger", Clients: []int{1024}, Ledger: true},
	{Name: "hot", Clients: []int{256}, Accounts: 10},
	{Name: "failing", Clients: []int{1024}, Failing: 0.05},
	{Name: "light", Clients: []int{16}},
	{Name: "slow", Clients: []int{64}, Slow: true},
	{Name: "single", Clients: []int{1}},
	{Name: "neworder", Clients: []int{256}, NewOrder: true},
	{Name: "wide", Clients: []int{1024}, Shards: 8},
	{Name: "long", Clients: []int{16}, Statements: 1000},
	{Name: "large", Clients: []int{64}, ValueBytes: 100_000},
	{Name: "inline", Clients: []int{1024}, Inline: true},
	{Name: "queued", Clients: []int{1024}, Queued: true},
	{Name: "distant", Clients: []int{1024}, Delay: time.Millisecond},
	{Name: "apart", Clients: []int{1, 1024}, NATSNodes: 1},
	{Name: "cluster", Clients: []int{1, 1024}, NATSNodes: 3},
	{Name: "checkout", Clients: []int{1024}, Shards: 3, Checkout: true},
	{Name: "modes", Clients: []int{1, 1024}, BothModes: true},
	{Name: "gateway", Clients: []int{1, 64}, Gateway: true, BothModes: true},
	{Name: "oneshard", Clients: []int{1, 64}, Gateway: true, OneShard: true},
	{Name: "read", Clients: []int{1, 64}, Gateway: true, Read: ReadPoint},
	{Name: "snapshot", Clients: []int{1, 64}, Gateway: true, Read: ReadSnapshot},
	{Name: "scan", Clients: []int{1}, Gateway: true, Read: ReadAll, Accounts: 1_000_000, Memory: true},
	{Name: "deadlock", Clients: []int{1}, Gateway: true, Deadlock: true},
	{Name: "transfer", Clients: []int{64}, Gateway: true},
	{Name: "transfer-shared", Clients: []int{64}, Gateway: true, OtherWriters: true},
	{Name: "transfer-hot", Clients: []int{64}, Gateway: true, Accounts: 10},
	{Name: "transfer-single", Clients: []int{1}, Gateway: true},
	{Name: "transfer-apart", Clients: []int{1, 64}, Gateway: true, NATSNodes: 1},
	{Name: "read-apart", Clients: []int{1, 64}, Gateway: true, Read: ReadPoint, NATSNodes: 1},
	bulkWorkload("bulk", false),
	bulkWorkload("bulk-shared", true),
	sysbenchWorkload("oltp_point_select"),
	sysbenchWorkload("oltp_read_only"),
	sysbenchWorkload("oltp_read_write"),
	{Name: "oltp_read_write-uniform", Clients: []int{16}, Gateway: true, OtherWriters: true, Sysbench: "oltp_read_write", Uniform: true},
	sysbenchWorkload(sysbenchInsert),
}

func bulkWorkload(name string, otherWriters bool) Workload {
	return Workload{
		Name: name, Clients: []int{1}, Gateway: true, OtherWriters: otherWriters,
		Bulk: true, Statements: 1000, ValueBytes: 100_000, Memory: true,
	}
}

func sysbenchWorkload(script string) Workload {
	return Workload{Name: script, Clients: []int{16}, Gateway: true, OtherWriters: true, Sysbench: script}
}

// Names lists the workloads.
func Names() (names []string) {
	for _, w := range workloads {
		names = append(names, w.Name)
	}
	return names
}

// Find gives the workloads with these names. "all" stands for every one, and "sysbench" for those that it runs.
func Find(names ...string) (found []Workload, err error) {
	for _, name := range names {
		switch i := slices.Index(Names(), name); {
		case name == "all":
			found = append(found, workloads...)
		case name == "sysbench":
			found = append(found, slices.DeleteFunc(slices.Clone(workloads), func(w Workload) bool { return w.Sysbench == "" })...)
		case i >= 0:
			found = append(found, workloads[i])
		default:
			return nil, fmt.Errorf("there is no workload %q: choose from all, sysbench, %s", name, strings.Join(Names(), ", "))
		}
	}
	return found, nil
}

const (
	maxShards     = 8
	maxAccounts   = 1_000_000
	maxClients    = 16_384
	maxStatements = 1000
	maxValueBytes = 300_000
)

func (w Workload) withDefaults() Workload {
	w.Shards, w.Accounts, w.Statements = cmp.Or(w.Shards, 2), cmp.Or(w.Accounts, 100_000), cmp.Or(w.Statements, 2)
	w.Ledger = w.Ledger || w.ValueBytes > 0 && !w.Bulk
	return w
}

func (w *Workload) validate() error {
	err := errors.Join(
		within("shards", w.Shards, 2, maxShards),
		within("accounts", w.Accounts, 2, maxAccounts),
		within("statements", w.Statements, 1, min(maxStatements, 2*w.Accounts)),
		within("the value's size", w.ValueBytes, 0, maxValueBytes),
		within("the delay", w.Delay, 0, 100*time.Millisecond),
	)
	if w.Checkout && (w.Shards < 3 || w.Inline) {
		err = errors.Join(err, errors.New("it needs 3 shards, and its generated id cannot be inline"))
	}
	if w.Gateway && w.Queued {
		err = errors.Join(err, errors.New("only intents can be queued"))
	}
	if w.NATSNodes > 0 && w.Delay > 0 {
		err = errors.Join(err, errors.New("separate roles take no delay"))
	}
	if w.Deadlock && w.Statements < 2 {
		err = errors.Join(err, errors.New("a deadlock takes 2 statements"))
	}
	for _, clients := range w.Clients {
		err = errors.Join(err, within("clients", clients, 1, maxClients))
	}
	if err != nil {
		return fmt.Errorf("workload %s: %w", w.Name, err)
	}
	return nil
}

func within[T cmp.Ordered](what string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("%s must be %v to %v, not %v", what, least, most, value)
	}
	return nil
}

// rival is the contestant that the others are compared with.
func (w *Workload) rival() string {
	switch {
	case w.Sysbench != "":
		return Direct
	case w.OneShard || w.Read != "" || w.Bulk:
		return Plain
	}
	return XA
}

func (w *Workload) model() model {
	switch {
	case w.Sysbench != "":
		return sysbenchTables{}
	case w.Bulk:
		return &bulk{inserts: w.Statements, text: strings.Repeat("m", w.ValueBytes)}
	case w.NewOrder:
		return &newOrders{shards: w.Shards}
	case w.Checkout:
		return checkouts{}
	case w.Read != "":
		return &reads{transfers{Workload: w}}
	}
	return &transfers{Workload: w, memo: strings.Repeat("m", w.ValueBytes)}
}
