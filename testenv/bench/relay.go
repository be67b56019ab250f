package bench

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"
)

const relayBuffer = 64 << 10

// relay copies bytes to a server and back, and reads none of them. It costs
// what one more hop costs, which is the limit for any proxy.
type relay struct {
	listener net.Listener
	server   string
	stop     context.CancelFunc
	running  sync.WaitGroup
}

func startRelay(server string) (*relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &relay{listener: listener, server: server, stop: stop}
	r.running.Go(func() { r.accept(ctx) })
	return r, nil
}

func (r *relay) addr() string { return r.listener.Addr().String() }

func (r *relay) close() error {
	err := r.listener.Close()
	r.stop()
	r.running.Wait()
	return err
}

func (r *relay) accept(ctx context.Context) {
	for {
		client, err := r.listener.Accept()
		if err != nil {
			return
		}
		r.running.Go(func() { r.serve(ctx, client) })
	}
}

// serve ends both directions when either ends.
func (r *relay) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", r.server)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, hangUp := context.WithCancel(ctx)
	var copying sync.WaitGroup
	copying.Go(func() { forward(server, client); hangUp() })
	copying.Go(func() { forward(client, server); hangUp() })
	<-ctx.Done()
	_ = errors.Join(client.SetDeadline(time.Now()), server.SetDeadline(time.Now())) // they fail only once closed
	copying.Wait()
}

// forward spends one read and one write on a small packet. io.Copy would
// splice it through a pipe, and a loop of Read would ask the emptied socket
// once more before it waits. The price: a hang-up that arrives together with
// the last bytes is seen only when the other side next writes or hangs up.
func forward(to, from net.Conn) {
	socket, err := from.(*net.TCPConn).SyscallConn()
	if err != nil {
		return
	}
	buffer := make([]byte, relayBuffer)
	_ = socket.Read(func(fd uintptr) (done bool) { // its error is that of the hang-up
		for {
			n, err := syscall.Read(int(fd), buffer)
			if errors.Is(err, syscall.EINTR) {
				continue
			}
			if n <= 0 {
				return !errors.Is(err, syscall.EAGAIN)
			}
			if _, err := to.Write(buffer[:n]); err != nil || n < len(buffer) {
				return err != nil
			}
		}
	})
}
