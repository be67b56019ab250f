// Package port sets loopback ports aside for servers that stop and start again.
package port

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// These lie below the ports that Linux and macOS give to outgoing connections.
const firstPort, portCount = 20000, 12000

// Port is a TCP port set aside for one server. Holding the UDP port of the
// same number keeps other users of this package off it while the server is down.
type Port struct {
	Number int
	claim  net.PacketConn
}

// Reserve finds a free port.
func Reserve() (_ *Port, err error) {
	for range 200 {
		p := &Port{Number: firstPort + rand.IntN(portCount)}
		if p.claim, err = net.ListenPacket("udp", p.Addr()); err != nil {
			continue
		}
		if err = p.CheckFree(); err == nil {
			return p, nil
		}
		p.Release()
	}
	return nil, fmt.Errorf("find a free port: %w", err)
}

// CheckFree fails if a program listens on the port.
func (p *Port) CheckFree() error {
	listener, err := net.Listen("tcp", p.Addr())
	if err != nil {
		return err
	}
	return listener.Close()
}

// Addr is the host:port.
func (p *Port) Addr() string { return fmt.Sprint("127.0.0.1:", p.Number) }

// Release gives the port up.
func (p *Port) Release() { p.claim.Close() }
