package bus

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
)

// serverLog passes the embedded server's messages on to slog.
type serverLog struct {
	logger *slog.Logger
	// fatal gets the reason of a failed start, which the server only logs.
	fatal   chan error
	started atomic.Bool
}

func (l *serverLog) Fatalf(format string, args ...any) {
	if l.started.Load() {
		l.Errorf(format, args...)
		return
	}
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}

func (l *serverLog) Errorf(format string, args ...any) {
	l.logger.Error("NATS server: " + fmt.Sprintf(format, args...))
}

func (l *serverLog) Warnf(format string, args ...any) {
	// This advice is about a NATS config file, and there is none.
	if !strings.HasPrefix(format, "Plaintext passwords") {
		l.logger.Warn("NATS server: " + fmt.Sprintf(format, args...))
	}
}

func (l *serverLog) Noticef(format string, args ...any) {
	l.logger.Debug("NATS server: " + fmt.Sprintf(format, args...))
}

func (*serverLog) Debugf(string, ...any) {}
func (*serverLog) Tracef(string, ...any) {}
