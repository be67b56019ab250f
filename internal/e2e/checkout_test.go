package e2e

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// note inserts a row whose body is a value, and which gets a new id.
func note(shard, name string, body lockstep.Value) lockstep.Statement {
	return lockstep.SQL(shard, "INSERT INTO note (name, body) VALUES (?, ?)", lockstep.String(name), body)
}

// chain makes an intent in which each note holds the id of the one before.
func chain(name, shards string, last lockstep.Statement) lockstep.Intent {
	in := lockstep.NewIntent(name, note(shards[:1], name+"/0", lockstep.Null()))
	for i := 1; i < len(shards); i++ {
		in.Statements = append(in.Statements, note(shards[i:i+1], fmt.Sprint(name, "/", i), lockstep.InsertID(i-1)))
	}
	in.Statements = append(in.Statements, last)
	return in
}

func (b *bank) requireChain(in lockstep.Intent, outcome lockstep.Outcome) {
	b.t.Helper()
	require.Equal(b.t, lockstep.Committed, outcome.State, "%v", outcome.Error)
	previous := ""
	for i, statement := range in.Statements[:len(in.Statements)-1] {
		id := strconv.FormatUint(outcome.Results[i].LastInsertID, 10)
		require.Equal(b.t, id+" "+previous, b.text(statement.Shard,
			fmt.Sprintf("SELECT CONCAT(id, ' ', IFNULL(body, '')) FROM note WHERE name = '%s/%d'", in.ID, i)))
		previous = id
	}
}

func TestInsertIDsCrossShardsThroughRounds(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := openBank(t, testenv.Options{Shards: sharedShards(t, 3, soleWriter, "")})
		for batch, shapes := range [][]string{{"ac"}, {"aa"}, {"ac", "ca", "abab", "bbc", "b"}} {
			var intents []lockstep.Intent
			for i := range 60 {
				amount := 1000 * (i % 7 / 6)
				intents = append(intents, chain(fmt.Sprint("c", batch, "-", i), shapes[i%len(shapes)], debit("b", 1, amount)))
			}
			for i, outcome := range b.together(intents...) {
				if i%7 != 6 {
					b.requireChain(intents[i], outcome)
					continue
				}
				assert.Equal(t, events.CodeExpectRows, outcome.Error.Code)
				for _, shard := range b.Config.ShardNames() {
					assert.Zero(t, b.number(shard, "SELECT COUNT(*) FROM note WHERE name LIKE '"+outcome.ID+"/%'"))
				}
			}
		}
		assert.True(t, b.logged(func(e events.Event) bool {
			vote, ok := e.(*events.Vote)
			return ok && len(vote.Reports) > 1 && len(vote.Reports[1].Borrowed) > 0
		}), "such intents share groups")
	})
}

func TestInsertIDsThatAreMissing(t *testing.T) {
	t.Parallel()
	b := newBank(t, true)
	b.run(note("a", "taken", lockstep.Null()))
	use := note("b", "use", lockstep.InsertID(0))
	outcomes := b.together(
		transfer("", 1, 1),
		lockstep.NewIntent("", note("a", "taken", lockstep.Null()), use),
		lockstep.NewIntent("", lockstep.SQL("a", "INSERT IGNORE INTO note (name) VALUES ('taken')"), use),
		lockstep.NewIntent("", lockstep.SQL("a", "INSERT INTO missing VALUES (1)"), use),
		lockstep.NewIntent("", lockstep.SQL("a", "SELECT 1"), use),
		lockstep.NewIntent("", use),
		transfer("", 1, 1))
	for i, want := range []string{"Duplicate entry", "statement 0 generated no id", "missing", "a SELECT generates no id", "does not come earlier"} {
		assert.Contains(t, outcomes[i+1].Error.Message, want)
		assert.Equal(t, i < 2, outcomes[i+1].State == lockstep.Aborted)
	}
	b.requireMoved(1, 2)
	assert.Zero(t, b.number("b", "SELECT COUNT(*) FROM note"))
}

func TestInsertIDsSurviveAReplayAndAResend(t *testing.T) {
	t.Parallel()
	b := newFaultyBank(t, true)
	lost := b.on("COMMIT", proxy.Trigger{Action: proxy.Drop})
	in := chain("c", "babb", credit("a", 1, 1))
	outcome := b.outcome(in)
	b.fired(lost)
	b.requireChain(in, outcome)
	assert.Equal(t, outcome, b.outcome(in))
}

func (b *bank) stream(js jetstream.JetStream, config jetstream.StreamConfig) jetstream.Stream {
	config.Subjects = []string{config.Name + ".>"}
	stream, err := js.CreateOrUpdateStream(b.ctx, config)
	require.NoError(b.t, err)
	return stream
}

func (b *bank) awaitMessages(stream jetstream.Stream, count uint64) {
	b.t.Helper()
	b.until("the stream has its messages", func() bool {
		info, err := stream.Info(b.ctx)
		require.NoError(b.t, err)
		require.LessOrEqual(b.t, info.State.Msgs, count)
		return info.State.Msgs == count
	})
}

func announced(id string, amount int, subjects ...string) lockstep.Intent {
	in := transfer(id, 1, amount)
	for _, subject := range subjects {
		in.Publish = append(in.Publish, lockstep.Message{Subject: subject, Data: `{"id": "` + id + `", "sum": 1.10}`})
	}
	return in
}

func TestMessagesGoOutOnlyWithACommit(t *testing.T) {
	t.Parallel()
	b := newBank(t, true)
	_, js := b.openLog()
	orders := b.stream(js, jetstream.StreamConfig{Name: "orders", MaxMsgSize: 1024})
	app := b.nats()
	heard, err := app.SubscribeSync("orders.*")
	require.NoError(t, err)
	require.NoError(t, app.Flush())

	assert.Equal(t, lockstep.Aborted, b.outcome(announced("no", 1000, "orders.placed")).State)
	b.commit(announced("yes", 1, "orders.placed", "orders.paid"))
	b.commit(announced("yes", 1, "orders.placed", "orders.paid"))
	assert.Equal(t, `{"id": "yes", "sum": 1.10}`, b.next(heard))
	b.awaitMessages(orders, 2)
	first, err := orders.GetMsg(b.ctx, 1)
	require.NoError(t, err)
	assert.Equal(t, "orders.placed", first.Subject)
	assert.Regexp(t, `^yes\.[0-9a-f]{8}\.0$`, first.Header.Get(jetstream.MsgIDHeader))

	for subject, cause := range map[string]string{
		"nowhere.x": "no JetStream stream", "lockstep.intents": "Lockstep's own", "$JS.API.INFO": "NATS itself", "orders.*": "wildcard",
	} {
		outcome := b.outcome(announced("bad", 1, "orders.placed", subject))
		require.Equal(t, lockstep.Rejected, outcome.State, subject)
		assert.Regexp(t, `^publish\[1\]: .*`+cause, outcome.Error.Message)
	}

	require.NoError(t, js.DeleteStream(b.ctx, "orders"))
	b.restart()
	b.commit(announced("yes", 1, "orders.placed", "orders.paid"))
	b.requireMoved(1, 1)
}

func TestAStreamThatIsDownDelaysOnlyItsOwnMessages(t *testing.T) {
	t.Parallel()
	b := newBank(t, true)
	_, js := b.openLog()
	full := jetstream.StreamConfig{Name: "mail", MaxMsgs: 1, Discard: jetstream.DiscardNew}
	mail, orders := b.stream(js, full), b.stream(js, jetstream.StreamConfig{Name: "orders"})
	for i := range 20 {
		b.commit(announced(fmt.Sprint("t", i), 1, "mail.sent", "orders.placed"))
	}
	b.awaitMessages(orders, 20)
	b.awaitMessages(mail, 1)

	b.restart()
	_, js = b.openLog()
	full.MaxMsgs = -1
	b.awaitMessages(b.stream(js, full), 20)
	b.awaitMessages(b.stream(js, jetstream.StreamConfig{Name: "orders"}), 20)
}
