package bus

import (
	"errors"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events"
)

// A user's requests reach the home account under a subject that names the user's
// account, and the replies go back under one too. A service import would keep a
// route for each request, and so grow without bound when they flood in.
const accountMark = "-"

// maxReply leaves room, within the server's control line, for the prefix of a relayed reply.
const maxReply = 2048

func relayedReply(name events.Name, account, subject string) string {
	return string(name) + ".reply." + account + "." + subject
}

// relayRequests must come before the account's other imports, which the server would take for a cycle.
func relayRequests(account, home *server.Account, name events.Name) (err error) {
	for _, subject := range []string{name.Submit(), name.Status()} {
		err = errors.Join(err,
			account.AddStreamExport(subject, []*server.Account{home}),
			home.AddMappedStreamImport(account, subject, subject+accountMark+account.Name))
	}
	replies := relayedReply(name, account.Name, ">")
	return errors.Join(err, home.AddStreamExport(replies, []*server.Account{account}), account.AddMappedStreamImport(home, replies, ">"))
}

// TakeRequests subscribes to "<name>.*". Each message has the subject that it
// was sent to, and the one on which to answer it, which is empty if that is not safe.
func TakeRequests(nc *nats.Conn, name events.Name, handle nats.MsgHandler) (*nats.Subscription, error) {
	return nc.Subscribe(string(name)+".*", func(m *nats.Msg) {
		last, account, relayed := strings.Cut(m.Subject[len(name):], accountMark)
		if m.Subject = m.Subject[:len(name)+len(last)]; !safeReply(name, m.Reply) {
			m.Reply = ""
		} else if relayed {
			m.Reply = relayedReply(name, account, m.Reply)
		}
		handle(m)
	})
}

// safeReply reports whether a reply subject may be answered. A role has more
// rights than its caller, so it must not be led to publish on the cluster's own
// subjects or those of the NATS system.
func safeReply(name events.Name, subject string) bool {
	if subject == "" || len(subject) > maxReply {
		return false
	}
	if first, rest, _ := strings.Cut(subject, "."); first == string(name) {
		return strings.HasPrefix(rest, "inbox.")
	}
	return subject[0] != '$'
}
