package child

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// Door is one client's own way to NATS: a proxy for each node.
type Door struct {
	Links []*proxy.Proxy
	// Settings is the nats section of a config that uses the door.
	Settings config.NATS
}

// Settings is the nats section of a config that reaches the nodes with no proxy.
func (n *NATS) Settings() config.NATS {
	settings := config.NATS{User: natsUser, Password: n.password, Replicas: len(n.Nodes)}
	var urls []string
	for _, node := range n.Nodes {
		urls, settings.Monitor = append(urls, "nats://"+node.clients), append(settings.Monitor, node.URL())
	}
	settings.URL = strings.Join(urls, ",")
	return settings
}

// NewDoor makes a door, which Close closes.
func (n *NATS) NewDoor() (*Door, error) {
	d := &Door{Settings: n.Settings()}
	var urls []string
	for _, node := range n.Nodes {
		link, err := proxy.Start(node.clients)
		if err != nil {
			d.Each((*proxy.Proxy).Close)
			return nil, err
		}
		d.Links, urls = append(d.Links, link), append(urls, "nats://"+link.Addr())
	}
	d.Settings.URL = strings.Join(urls, ",")
	n.mu.Lock()
	defer n.mu.Unlock()
	n.doors = append(n.doors, d)
	return d, nil
}

// Each does the same to the link to every node.
func (d *Door) Each(do func(*proxy.Proxy)) {
	for _, link := range d.Links {
		do(link)
	}
}

// Routes lists the links between a node and the other nodes.
func (n *NATS) Routes(node *Node) (links []*proxy.Proxy) {
	for _, r := range n.routes {
		if r.from == node || r.to == node {
			links = append(links, r.Proxy)
		}
	}
	return links
}

// Links lists all of a node's links, to other nodes and to clients.
func (n *NATS) Links(node *Node) []*proxy.Proxy {
	n.mu.Lock()
	defer n.mu.Unlock()
	links := n.Routes(node)
	for _, door := range n.doors {
		links = append(links, door.Links[node.index])
	}
	return links
}

// Publishes is a proxy.Trigger's Match for a message whose subject has a prefix,
// and whose payload passes a test.
func Publishes(prefix string, test func(payload []byte) bool) func([]byte) bool {
	start := []byte("PUB " + prefix)
	return func(request []byte) bool {
		for _, frame := range bytes.Split(request, start)[1:] {
			line, rest, _ := bytes.Cut(frame, []byte("\r\n"))
			size, err := strconv.Atoi(string(line[bytes.LastIndexByte(line, ' ')+1:]))
			if err == nil && size <= len(rest) && test(rest[:size]) {
				return true
			}
		}
		return false
	}
}
