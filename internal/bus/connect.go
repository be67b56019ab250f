package bus

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"regexp"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/timing"
)

// ErrUnreachable means that no NATS server answered, as opposed to one that refused.
var ErrUnreachable = errors.New("no NATS server answers")

// Connect opens a connection with full rights for a process that does not run
// the server: to the embedded server as an admin, or to the user's own. The
// first attempt must succeed; after that it reconnects for ever.
func Connect(cfg *config.Config, role string, logger *slog.Logger) (*nats.Conn, error) {
	admin := firstUser(cfg, true)
	if cfg.NATS.Embedded() && admin == "" {
		return nil, errors.New("this command connects to the embedded NATS server as an admin: give one of the config's users admin: true")
	}
	return dial(cfg, admin, ownOptions(cfg.Name, role, logger))
}

// ConnectClient opens a connection that can submit intents, with the least
// rights that the config offers.
func ConnectClient(cfg *config.Config) (*nats.Conn, error) {
	return dial(cfg, cmp.Or(firstUser(cfg, false), firstUser(cfg, true)), reconnectOptions("client"))
}

func firstUser(cfg *config.Config, admin bool) string {
	names := cfg.UserNames()
	if i := slices.IndexFunc(names, func(name string) bool { return cfg.Users[name].Admin == admin }); i >= 0 {
		return names[i]
	}
	return ""
}

func reconnectOptions(role string) []nats.Option {
	return []nats.Option{
		nats.Name("lockstep " + role),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(timing.Beat),
		nats.ReconnectJitter(timing.Beat/2, timing.Beat/2),
		nats.IgnoreAuthErrorAbort(),
	}
}

func ownOptions(name events.Name, role string, logger *slog.Logger) []nats.Option {
	logger = logger.With("role", role)
	return append(reconnectOptions(role),
		nats.CustomInboxPrefix(inboxPrefix(name)),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				logger.Warn("lost the connection to NATS", "error", err)
			}
		}),
		nats.ReconnectHandler(func(nc *nats.Conn) { logger.Info("reconnected to NATS", "server", nc.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { logger.Warn("NATS error", "error", err) }),
	)
}

// dial connects over the network; user applies to the embedded server only.
func dial(cfg *config.Config, user string, opts []nats.Option) (*nats.Conn, error) {
	url, hint := cfg.NATS.URL, "check nats.url"
	var access []nats.Option
	var err error
	if cfg.NATS.Embedded() {
		url, hint = "nats://"+dialAddress(cfg.NATS.Listen), "is `lockstep serve` running?"
		access, err = embeddedAccess(cfg, user)
	} else {
		access, err = ownServerAccess(cfg.NATS)
	}
	if err != nil {
		return nil, err
	}
	// Three pings in a row go unanswered within timing.Silence of a server's last sign of life.
	// A write to a silent server blocks the pings, so it has the same limit.
	liveness := []nats.Option{nats.PingInterval(timing.Silence / 4), nats.MaxPingsOutstanding(3), nats.FlusherTimeout(timing.Silence)}
	nc, err := nats.Connect(url, slices.Concat(opts, access, liveness)...)
	if err == nil {
		return nc, nil
	}
	if unanswered(err) {
		return nil, fmt.Errorf("%w at %s: %s", ErrUnreachable, withoutCredentials(url), hint)
	}
	if errors.Is(err, nats.ErrAuthorization) {
		return nil, fmt.Errorf("NATS at %s refused the credentials: check them against the server's: %w", withoutCredentials(url), err)
	}
	return nil, fmt.Errorf("connect to NATS at %s: %w", withoutCredentials(url), err)
}

// unanswered includes a connection that ends or stays silent, as one through a proxy does while its server is away.
func unanswered(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF) || ok && slices.Contains([]string{"dial", "read", "write"}, op.Op)
}

var urlCredentials = regexp.MustCompile(`[^/,]*@`)

func withoutCredentials(urls string) string { return urlCredentials.ReplaceAllString(urls, "") }

// dialAddress reaches a listener on every interface through loopback.
func dialAddress(listen string) string {
	if host, port, err := net.SplitHostPort(listen); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return listen
}
