package child

import (
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/lockstep/lockstep/testenv/port"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// NATSCommand is the hidden command of the binary that calls ServeNATS.
const NATSCommand = "nats-server"

const natsUser = "lockstep"

// ServeNATS runs a NATS server from a config file until ctx ends.
func ServeNATS(ctx context.Context, file string) error {
	opts, err := server.ProcessConfigFile(file)
	if err != nil {
		return err
	}
	opts.NoSigs = true
	s, err := server.NewServer(opts)
	if err != nil {
		return err
	}
	s.ConfigureLogger()
	s.Start()
	<-ctx.Done()
	s.Shutdown()
	return nil
}

// NATSOptions describe a NATS cluster.
type NATSOptions struct {
	Nodes int
	// Unsynced is how many nodes, from the last, acknowledge writes before they are on disk.
	Unsynced int
}

// NATS is one JetStream server, or a cluster whose every route goes through a proxy.
type NATS struct {
	Nodes []*Node

	password string
	ports    []*port.Port
	routes   []route

	mu    sync.Mutex
	doors []*Door
}

// Node is one NATS server.
type Node struct {
	*Child
	index                  int
	clients, peers, unused string
	store                  string
}

type route struct {
	*proxy.Proxy
	from, to *Node
}

// StartNATS starts servers that keep their files in dir. It does not wait for them.
func (p Program) StartNATS(dir string, opts NATSOptions) (*NATS, error) {
	n := &NATS{password: rand.Text()}
	if err := n.start(p, dir, opts); err != nil {
		n.Close()
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	return n, nil
}

func (n *NATS) start(p Program, dir string, opts NATSOptions) error {
	for _, store := range NATSStores(dir, opts.Nodes) {
		if err := n.addNode(p, store); err != nil {
			return err
		}
	}
	for i, node := range n.Nodes {
		cluster, err := n.clusterSettings(node)
		if err != nil {
			return err
		}
		file := filepath.Join(dir, node.Name+".conf")
		if err := os.WriteFile(file, []byte(n.settings(node, i < opts.Nodes-opts.Unsynced)+cluster), 0o600); err != nil {
			return err
		}
		node.args = []string{"stress", NATSCommand, file}
		if err := node.Start(); err != nil {
			return err
		}
	}
	return nil
}

// NATSStores gives the folder in which each node of StartNATS keeps its streams.
func NATSStores(dir string, nodes int) (stores []string) {
	for i := range nodes {
		stores = append(stores, filepath.Join(dir, fmt.Sprint("nats-", i+1)))
	}
	return stores
}

func (n *NATS) addNode(p Program, store string) error {
	c, err := newChild(p, filepath.Dir(store), filepath.Base(store))
	if err != nil {
		return err
	}
	node := &Node{Child: c, index: len(n.Nodes), store: store}
	n.Nodes = append(n.Nodes, node)
	for _, addr := range []*string{&node.clients, &node.peers, &node.unused} {
		reserved, err := port.Reserve()
		if err != nil {
			return err
		}
		*addr, n.ports = reserved.Addr(), append(n.ports, reserved)
	}
	return nil
}

func (n *NATS) settings(node *Node, synced bool) string {
	interval := "2m"
	if synced {
		interval = "always"
	}
	return fmt.Sprintf(`server_name: %q
listen: %q
http: %q
authorization {user: %q, password: %q}
jetstream {store_dir: %q, sync_interval: %q}
`, node.Name, node.clients, node.http.Addr(), natsUser, n.password, node.store, interval)
}

// clusterSettings advertises a port on which nothing listens, so that neither
// nodes nor clients learn a way round the proxies.
func (n *NATS) clusterSettings(node *Node) (string, error) {
	if len(n.Nodes) == 1 {
		return "", nil
	}
	var urls []string
	for _, peer := range n.Nodes {
		if peer == node {
			continue
		}
		link, err := proxy.Start(peer.peers)
		if err != nil {
			return "", err
		}
		n.routes = append(n.routes, route{link, node, peer})
		urls = append(urls, fmt.Sprintf(`"nats://%s:%s@%s"`, natsUser, n.password, link.Addr()))
	}
	return fmt.Sprintf(`cluster {
  name: lockstep, listen: %q, advertise: %q, no_advertise: true
  authorization {user: %q, password: %q}
  routes: [%s]
}
`, node.peers, node.unused, natsUser, n.password, strings.Join(urls, ", ")), nil
}

// WaitHealthy waits until every node has caught up.
func (n *NATS) WaitHealthy(ctx context.Context) error {
	for _, node := range n.Nodes {
		if err := node.WaitHealthy(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Leads reports whether the node takes itself for the leader of the cluster, and of a stream.
func (n *Node) Leads(ctx context.Context, stream string) (cluster, ofStream bool) {
	type group struct {
		Leader string `json:"leader"`
	}
	var info struct {
		Meta     group `json:"meta_cluster"`
		Accounts []struct {
			Streams []struct {
				Name    string `json:"name"`
				Cluster group  `json:"cluster"`
			} `json:"stream_detail"`
		} `json:"account_details"`
	}
	_, body := n.get(ctx, "/jsz?streams=true")
	err := json.Unmarshal(body, &info)
	if err != nil {
		return false, false
	}
	for _, account := range info.Accounts {
		for _, s := range account.Streams {
			ofStream = ofStream || s.Name == stream && s.Cluster.Leader == n.Name
		}
	}
	return info.Meta.Leader == n.Name, ofStream
}

// Close kills the servers. Their files stay.
func (n *NATS) Close() {
	for _, node := range n.Nodes {
		node.Close()
	}
	for _, r := range n.routes {
		r.Close()
	}
	for _, door := range n.doors {
		door.Each((*proxy.Proxy).Close)
	}
	for _, p := range n.ports {
		p.Release()
	}
}
