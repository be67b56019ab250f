package bus

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/cert"

	"github.com/lockstep/lockstep/internal/config"
)

// stockClient connects as an application would, and collects the server's refusals.
func stockClient(t *testing.T, cfg *config.Config, user string) (*nats.Conn, <-chan error) {
	refusals := make(chan error, 16)
	return opened(t)(nats.Connect(cfg.NATS.Listen, nats.UserInfo(user, cfg.Users[user].Password),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err }))), refusals
}

func listen(t *testing.T, nc *nats.Conn, subject string) *nats.Subscription {
	sub, err := nc.SubscribeSync(subject)
	require.NoError(t, err)
	require.NoError(t, nc.Flush())
	return sub
}

func echo(t *testing.T, nc *nats.Conn, subject string) {
	_, err := TakeRequests(nc, "lockstep", func(m *nats.Msg) {
		if m.Subject == subject {
			_ = m.Respond(m.Data)
		}
	})
	require.NoError(t, err)
	require.NoError(t, nc.Flush())
}

func requireNext(t *testing.T, sub *nats.Subscription, want string) {
	t.Helper()
	msg, err := sub.NextMsg(patience)
	require.NoError(t, err)
	require.Contains(t, string(msg.Data), want)
}

func TestUsersReachThePublicSubjects(t *testing.T) {
	cfg := embeddedConfig(t)
	role := opened(t)(serve(t, cfg).Connect("test"))
	app, _ := stockClient(t, cfg, "app")
	_, err := app.Request(cfg.Name.Submit(), nil, patience)
	require.ErrorIs(t, err, nats.ErrNoResponders)

	echo(t, role, cfg.Name.Submit())
	echo(t, role, cfg.Name.Status())
	openStream(t, role, cfg.Name.IntentStream(), cfg.Name.Intents())
	for subject, want := range map[string]string{cfg.Name.Submit(): "hello", cfg.Name.Status(): "hello", cfg.Name.Intents(): `"seq":1`} {
		reply, err := app.Request(subject, []byte("hello"), patience)
		require.NoError(t, err)
		require.Contains(t, string(reply.Data), want)
	}
	for _, pattern := range []string{"x", "*", ">"} {
		outcomes := listen(t, app, cfg.Name.Outcome(pattern))
		require.NoError(t, role.Publish(cfg.Name.Outcome("x"), []byte(pattern)))
		requireNext(t, outcomes, pattern)
	}
}

func TestUsersAreRefusedEverythingElse(t *testing.T) {
	cfg := embeddedConfig(t)
	serve(t, cfg)
	app, refusals := stockClient(t, cfg, "app")
	name := cfg.Name
	for _, subject := range []string{name.Log("group"), name.Outcome("x"), name.Beat("a"), "$JS.API.STREAM.PURGE.lockstep_log", "_INBOX.x"} {
		require.NoError(t, app.Publish(subject, nil))
		require.ErrorIs(t, <-refusals, nats.ErrPermissionViolation, subject)
	}
	for _, subject := range []string{name.Log(">"), name.Submit(), name.Intents(), name.Beat("*"), "lockstep.inbox.>", "$JS.>"} {
		listen(t, app, subject)
		require.ErrorIs(t, <-refusals, nats.ErrPermissionViolation, subject)
	}
	_, err := nats.Connect(cfg.NATS.Listen)
	require.ErrorIs(t, err, nats.ErrAuthorization)
}

func TestUsersHearPublishedMessagesAndNothingOfTheLog(t *testing.T) {
	cfg := embeddedConfig(t)
	role := opened(t)(serve(t, cfg).Connect("test"))
	app, _ := stockClient(t, cfg, "app")
	everything, orders := listen(t, app, ">"), listen(t, app, "orders.placed")
	for _, subject := range []string{cfg.Name.Log("group"), cfg.Name.Beat("a"), "_INBOX.x", "orders.placed"} {
		require.NoError(t, role.Publish(subject, []byte("private")))
	}
	require.NoError(t, role.Publish(cfg.Name.Published("orders.placed"), []byte("public")))
	requireNext(t, everything, "public")
	requireNext(t, orders, "public")
}

func TestUsersSeeOnlyTheirOwnReplies(t *testing.T) {
	cfg := embeddedConfig(t)
	echo(t, opened(t)(serve(t, cfg).Connect("test")), cfg.Name.Submit())
	app, _ := stockClient(t, cfg, "app")
	inboxes := listen(t, app, "_INBOX.>")
	for _, user := range []string{"ops", "other", "app"} {
		nc, _ := stockClient(t, cfg, user)
		_, err := nc.Request(cfg.Name.Submit(), []byte(user), patience)
		require.NoError(t, err)
	}
	requireNext(t, inboxes, "app")
}

func TestAReplySubjectCannotReachTheLogOrTheOutcomes(t *testing.T) {
	cfg := embeddedConfig(t)
	name, role := cfg.Name, opened(t)(serve(t, cfg).Connect("test"))
	echo(t, role, name.Submit())
	openStream(t, role, name.IntentStream(), name.Intents())
	log := openStream(t, role, name.LogStream(), name.Log(">"))
	app, _ := stockClient(t, cfg, "app")
	other, _ := stockClient(t, cfg, "other")
	watchers := []*nats.Subscription{listen(t, other, name.Outcome("*")), listen(t, role, name.Outcome("*"))}

	for _, subject := range []string{name.Submit(), name.Intents()} {
		for _, reply := range []string{name.Log("decision"), name.Outcome("x")} {
			require.NoError(t, app.PublishRequest(subject, reply, []byte("stray")))
		}
		_, err := app.Request(subject, nil, patience) // answered after the two above
		require.NoError(t, err)
	}

	require.NoError(t, role.Publish(name.Outcome("y"), []byte("real")))
	for _, watcher := range watchers {
		requireNext(t, watcher, "real")
	}
	_, err := role.Request(name.Log("group"), []byte("real"), patience)
	require.NoError(t, err)
	first, err := log.GetMsg(t.Context(), 1)
	require.NoError(t, err)
	require.Equal(t, "real", string(first.Data))
}

func TestSafeReply(t *testing.T) {
	for subject, want := range map[string]bool{
		"_INBOX.a.b": true, "_R_.a.b": true, "mine.a": true, "bank.inbox.a": true, "banker.log.group": true,
		"": false, "bank.log.group": false, "bank.outcome.x": false, "bank.intents": false, "bank.inboxes": false, "$JS.API.INFO": false,
		"bank.reply.USER0.x": false, strings.Repeat("x", 4000): false,
	} {
		require.Equal(t, want, safeReply("bank", subject), subject)
	}
}

func TestAMalformedReplySubjectCostsNoRoleItsConnection(t *testing.T) {
	for _, secure := range []bool{false, true} {
		cfg := embeddedConfig(t)
		if secure {
			cfg.NATS.TLS = cert.SelfSigned(t)
		}
		roles := []*nats.Conn{opened(t)(serve(t, cfg).Connect("test")), opened(t)(Connect(cfg, "test", quiet))}
		// The payload looks like a control line, and must stay as it is.
		payload := "\r\nMSG a\rb 1 1\r\n" + strings.Repeat("x", 3*mendBuffer)
		heard := make(chan string, len(roles))
		for _, role := range roles {
			_, err := TakeRequests(role, cfg.Name, func(m *nats.Msg) { heard <- string(m.Data) })
			require.NoError(t, err)
			require.NoError(t, role.Flush())
		}
		access, err := embeddedAccess(cfg, "app")
		require.NoError(t, err)
		app := opened(t)(nats.Connect(cfg.NATS.Listen, append(access, nats.SkipSubjectValidation())...))
		require.NoError(t, app.PublishRequest(cfg.Name.Submit(), "a\rb", []byte(payload)))
		for range roles {
			select {
			case got := <-heard:
				require.True(t, got == payload)
			case <-time.After(patience):
				t.Fatal("a role has lost the request")
			}
		}
	}
}
