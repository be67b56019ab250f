package stress

import "slices"

// scope is what a fault disturbs. Faults that share nothing overlap.
type scope uint8

const (
	anyShard scope = iota
	soleWriterShard
	xaShard
	coordinators
	everything
)

// A kind's weight is how often it leads a wave. It follows from how long it takes.
const (
	quick   = 16
	middle  = 6
	slow    = 2
	slowest = 1
)

// either is the topology of a kind that needs no particular one.
const either Topology = ""

type kind struct {
	name     string
	topology Topology
	scope    scope
	weight   int
	// inject fails unless the fault fired, and leaves all servers reachable. It
	// calls scene.heals whenever Lockstep has the servers that it needs.
	inject func(*scene) error
}

var kinds = []kind{
	{"serve-killed", Serve, everything, middle, on(serve, kill)},
	{"serve-stopped", Serve, everything, middle, on(serve, stop)},
	{"serve-paused", Serve, everything, middle, on(serve, freeze)},

	{"participant-killed", Roles, anyShard, quick, on(owner, kill)},
	{"participant-stopped", Roles, anyShard, middle, on(owner, stop)},
	{"participant-paused", Roles, anyShard, middle, on(owner, pause)},
	{"participant-cut-off", Roles, anyShard, middle, on(owner, cutOff)},
	{"participant-slow-reader", Roles, anyShard, middle, on(owner, readSlowly)},
	{"participant-ack-lost", Roles, anyShard, quick, on(owner, loseAck)},
	{"participant-twice", either, anyShard, middle, participantTwice},

	{"coordinator-killed", Roles, coordinators, middle, on(coordinator, kill)},
	{"coordinator-stopped", Roles, coordinators, middle, on(coordinator, stop)},
	{"coordinator-paused", Roles, coordinators, middle, on(coordinator, pause)},
	{"coordinator-cut-off", Roles, coordinators, middle, on(coordinator, cutOff)},
	{"coordinator-slow-reader", Roles, coordinators, middle, on(coordinator, readSlowly)},
	{"coordinator-ack-lost", Roles, coordinators, middle, on(coordinator, loseAck)},
	{"coordinator-twice", either, coordinators, middle, coordinatorTwice},

	{"gateway-killed", Roles, coordinators, middle, on(gateway, kill)},
	{"gateway-stopped", Roles, coordinators, middle, on(gateway, stop)},
	{"gateway-paused", Roles, coordinators, slow, on(gateway, outliveLeases)},
	{"gateway-cut-off", Roles, coordinators, middle, on(gateway, cutOff)},
	{"stream-full", either, coordinators, slow, refuseMessages},

	{"mysqld-killed", either, anyShard, slow, killServer},
	{"connection-killed", either, anyShard, quick, killConnection},
	{"connections-killed", either, anyShard, quick, killConnections},
	{"read-only", either, anyShard, quick, readOnly},
	{"commit-stalled", either, anyShard, quick, stallCommit},
	{"commit-late", either, anyShard, slow, lateCommit},
	{"commit-reply-lost", either, anyShard, quick, loseReply("COMMIT")},
	{"prepare-reply-lost", either, xaShard, quick, loseReply("XA PREPARE")},
	{"outside-writer", either, xaShard, quick, writeFromOutside},
	// Another shard's fault could call for an undo of the altered table, which rightly needs an operator.
	{"ddl", either, everything, middle, alterSchema},
	{"table-held", either, anyShard, middle, holdTable},
	{"ddl-under-hold", either, anyShard, middle, alterUnderHold},
	{"reparent", either, anyShard, slowest, switchToReplica},

	{"failover-listed", either, anyShard, slowest, failover{listed: true}.inject},
	{"failover-same-address", either, anyShard, slowest, failover{}.inject},
	{"failover-listed-lagging", either, soleWriterShard, slowest, failover{listed: true, lagging: true}.inject},
	{"failover-same-address-lagging", either, soleWriterShard, slowest, failover{lagging: true}.inject},
	{"backup-restored", either, soleWriterShard, slowest, restore},

	{"nats-follower-killed", Roles, everything, slowest, killNode(false)},
	{"nats-leader-killed", Roles, everything, slowest, killNode(true)},
	{"nats-partitioned", Roles, everything, slowest, partitionNode},
	{"nats-routes-cut", Roles, everything, slowest, cutRoutes},
	{"nats-all-killed", Roles, everything, slowest, killAllNodes},

	{"overload", either, everything, slowest, overload},
	{"log-full", either, everything, slow, fillLog},
	{"schema-of-another-cluster", either, anyShard, slow, claimForCluster},
	{"schema-of-another-shard", either, anyShard, slow, claimForShard},
}

// harmless has the faults that explain no takeover and no unknown outcome.
var harmless = []string{"ddl", "ddl-under-hold", "stream-full", "overload", "schema-of-another-cluster", "schema-of-another-shard"}

// loads are heavy work, and no faults: each runs alone, and fails unless it was as heavy as it says.
var loads = []kind{
	{"publishing-backlog", either, everything, slowest, quietly(publishingBacklog)},
	{"large-transaction", either, everything, slowest, quietly(largeTransaction)},
	{"large-intent", either, everything, slowest, quietly(largeIntent)},
	{"imports", either, everything, slowest, quietly(imports)},
	{"hot-row", either, everything, slowest, quietly(hotRow(150, 150))},
	{"many-waiters", either, everything, slowest, quietly(hotRow(0, 900))},
	{"busy-connections", either, everything, slowest, quietly(busyConnections)},
	{"connection-burst", either, everything, slowest, quietly(connectionBurst)},
	{"many-tables", either, everything, slowest, quietly(manyTables)},
	{"metadata-lock-cycle", either, everything, slowest, metadataCycle},
	{"starved-cpu", either, everything, slowest, starveCPU},
}

// Loads names the loads, which every topology has.
func Loads() []string { return names(loads, either) }

func isLoad(name string) bool { return slices.Contains(Loads(), name) }

// endings need an operator, or spoil the binlogs' proof. So they run once each,
// in this order, after all has been checked.
var endings = []kind{
	{"sole-writer-wrong", either, soleWriterShard, 0, writeBeforeReplay},
	{"log-purged", either, soleWriterShard, 0, purgeLog},
	{"log-replaced", either, everything, 0, replaceLog},
}

// diskKinds need Options.Disks.
var diskKinds = []kind{
	{"power-cut", either, everything, slowest, cutAllPower},
	{"log-power-cut", either, everything, slowest, cutLogPower},
	{"mysqld-power-cut", either, anyShard, slow, cutServerPower},
	{"log-disk-full", either, everything, slowest, fillLogDisks},
	{"mysqld-disk-full", either, anyShard, slowest, fillServerDisk},
}

// Kinds names the faults of a topology, with or without disks.
func Kinds(topology Topology, disks bool) []string {
	return names(slices.Concat(kindsWith(disks), endings), topology)
}

// DiskKinds names the faults that need disks.
func DiskKinds() []string { return names(diskKinds, either) }

func kindsWith(disks bool) []kind {
	if disks {
		return slices.Concat(kinds, diskKinds)
	}
	return kinds
}

func names(kinds []kind, topology Topology) (names []string) {
	for _, k := range kinds {
		if k.topology == either || k.topology == topology {
			names = append(names, k.name)
		}
	}
	return names
}
