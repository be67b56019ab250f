package events

// MaxEdges bounds one WaitGraph message, to 300 KiB. A larger graph takes several.
const MaxEdges = 4096

// WaitGraph is a page of who waits for whom on a shard. It travels outside the log and apart from
// heartbeats, and is sent again for as long as anyone waits. Its size grows with the number of
// transactions, not with its square: those that wait for the same thing share a junction.
type WaitGraph struct {
	Shard string
	Epoch Position
	// Serial counts the epoch's graphs. Each has Pages, which count from 0.
	Serial      uint64
	Page, Pages int
	Edges       []Edge
}

// Edge says that From cannot go on before To has.
type Edge struct {
	From, To Node
	// Presumed says that it may be so: the server does not tell.
	Presumed bool
}

// Node is a place in the graph of waits. One of its fields is set.
type Node struct {
	// Party can be aborted. The other kinds only pass waits on.
	Party Party
	// Client is a gateway's session, which keeps table locks and named locks between its transactions.
	Client Key
	// Junction numbers, within one graph, a lock, a hold, DDL or another program's connection.
	Junction int
}

// Twin gives the key under which a client has its named locks from its own key, and the reverse.
func (d Digest) Twin() Key {
	d[0] ^= 1
	return d
}

func (g *WaitGraph) code(c *codec) {
	c.text(&g.Shard)
	number(c, &g.Epoch)
	number(c, &g.Serial)
	number(c, &g.Page)
	number(c, &g.Pages)
	list(c, &g.Edges, (*Edge).code)
}

func (e *Edge) code(c *codec) {
	e.From.code(c)
	e.To.code(c)
	c.flag(&e.Presumed)
}

func (n *Node) code(c *codec) {
	number(c, &n.Junction)
	if n.Junction != 0 {
		return
	}
	client := n.Client != Key{}
	c.flag(&client)
	if client {
		c.digest(&n.Client)
	} else {
		n.Party.code(c)
	}
}
