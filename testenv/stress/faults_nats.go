package stress

import (
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// leader waits until some nodes have elected leaders among themselves, and gives
// the log's. Until then NATS does not count as reachable.
func (s *scene) leader(nodes []*child.Node) (leader *child.Node, err error) {
	err = child.Until(s.ctx, "NATS has leaders", func() (led bool, _ error) {
		leader = nil
		for _, node := range nodes {
			ofCluster, ofLog := node.Leads(s.ctx, s.env.Config.Name.LogStream())
			if led = led || ofCluster; ofLog {
				leader = node
			}
		}
		return led && leader != nil, nil
	})
	return leader, err
}

func (s *scene) others(node *child.Node) []*child.Node {
	return slices.DeleteFunc(slices.Clone(s.nats.Nodes), func(other *child.Node) bool { return other == node })
}

// elects makes a step that waits for leaders, other than a lost node.
func (s *scene) elects(lost *child.Node) func() error {
	return func() error {
		_, err := s.leader(s.others(lost))
		return err
	}
}

// rejoins waits until all nodes are current, and then times the healing.
func (s *scene) rejoins() error {
	return inOrder(s.with(s.nats.WaitHealthy), s.elects(nil), s.heals)
}

func killNode(leading bool) func(*scene) error {
	return func(s *scene) error {
		node, err := s.leader(s.nats.Nodes)
		if err != nil {
			return err
		}
		if !leading {
			node = pick(s.rand, s.others(node))
		}
		return inOrder(node.Kill, s.elects(node), s.heals, node.Start, s.rejoins)
	}
}

func killAllNodes(s *scene) error {
	var kills, starts []func() error
	for _, node := range s.nats.Nodes {
		kills, starts = append(kills, node.Kill), append(starts, node.Start)
	}
	return inOrder(slices.Concat(kills, starts, []func() error{s.rejoins})...)
}

// partitionNode cuts the log's leader off from everyone.
func partitionNode(s *scene) error { return s.isolate(s.nats.Links) }

// cutRoutes cuts the log's leader off from the other nodes only. Lockstep's
// roles must leave it by themselves.
func cutRoutes(s *scene) error { return s.isolate(s.nats.Routes) }

// leaves makes a step that moves the run's own connections off a node.
func (s *scene) leaves(node *child.Node) func() error {
	addr := s.door.Links[slices.Index(s.nats.Nodes, node)].Addr()
	return func() error {
		return child.Until(s.ctx, "the clients are on another node", func() (bool, error) {
			for _, nc := range []*nats.Conn{s.app, s.admin} {
				if nc.ConnectedAddr() == addr {
					return false, nc.ForceReconnect()
				}
			}
			return s.app.IsConnected() && s.admin.IsConnected(), nil
		})
	}
}

func (s *scene) isolate(linksOf func(*child.Node) []*proxy.Proxy) error {
	node, err := s.leader(s.nats.Nodes)
	if err != nil {
		return err
	}
	each := func(do func(*proxy.Proxy)) func() error {
		return surely(func() {
			for _, link := range linksOf(node) {
				do(link)
			}
		})
	}
	return inOrder(each((*proxy.Proxy).Partition), s.elects(node), s.leaves(node), s.heals, each((*proxy.Proxy).Heal), s.rejoins)
}
