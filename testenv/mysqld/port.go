package mysqld

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// These lie below the ports that Linux and macOS give to outgoing connections.
const firstPort, portCount = 20000, 12000

// port is a TCP port set aside for one server. Holding the UDP port of the
// same number keeps other users of this package off it while the server is down.
type port struct {
	number int
	claim  net.PacketConn
}

func reservePort() (_ *port, err error) {
	for range 200 {
		p := &port{number: firstPort + rand.IntN(portCount)}
		if p.claim, err = net.ListenPacket("udp", p.addr()); err != nil {
			continue
		}
		if err = p.checkFree(); err == nil {
			return p, nil
		}
		p.release()
	}
	return nil, fmt.Errorf("find a free port: %w", err)
}

func (p *port) checkFree() error {
	listener, err := net.Listen("tcp", p.addr())
	if err != nil {
		return err
	}
	return listener.Close()
}

func (p *port) addr() string { return fmt.Sprint("127.0.0.1:", p.number) }

func (p *port) release() { p.claim.Close() }
