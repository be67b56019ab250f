package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/proxy"
)

const signalling = `
DELIMITER //
CREATE FUNCTION raise_error(n INT) RETURNS INT DETERMINISTIC NO SQL BEGIN
	IF n > 0 THEN SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = n, MESSAGE_TEXT = 'no'; END IF;
	RETURN n;
END//
DELIMITER ;
CREATE TABLE alarm (n INT);
CREATE TRIGGER rings BEFORE INSERT ON alarm FOR EACH ROW SET NEW.n = raise_error(NEW.n);`

func TestASignalledErrorIsAnOutcome(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		opts := testenv.Options{Shards: sharedShards(t, 2, soleWriter, signalling)}
		opts.Configure = func(c *testenv.Config) { c.Limits.IntentTime = time.Hour } // no time limit is to end these
		b := openBank(t, opts)
		queries := []string{"SELECT raise_error(?)", "UPDATE account SET balance = raise_error(?) WHERE id = 5"}
		if !soleWriter {
			queries = append(queries, "INSERT INTO alarm VALUES (?)")
		}
		moved := 0
		for _, errno := range []int{1290, 1213, 1205, 1317, 1053, 1114, 1399, 1062} {
			for _, query := range queries {
				in := lockstep.NewIntent("", debit("a", 2, 1), lockstep.SQL("b", query, lockstep.Int(errno)))
				outcomes := b.together(in, transfer("", 1, 1))
				moved++
				require.Equal(t, lockstep.Aborted, outcomes[0].State, "%s with %d", query, errno)
				want := events.Error{
					Code: events.CodeSQL, Shard: "b", Statement: new(1), MySQLErrno: uint16(errno), Message: "no",
				}
				assert.Equal(t, &want, outcomes[0].Error)
			}
		}
		b.requireMoved(1, moved)
		b.requireMoved(2, 0)
	})
}

func TestAnIntentThatNeverPassesIsGivenUp(t *testing.T) {
	t.Parallel()
	shards := sharedShards(t, 2, true, "")
	addr := shards[1].Server.Addr()
	link := startProxy(t, addr)
	b := faultyBank{openBank(t, testenv.Options{Shards: shards, Configure: func(c *testenv.Config) {
		redirect(c, "b", addr, link.Addr())
		c.Limits.IntentTime = 2 * time.Second
	}}), link}
	var faults []*proxy.Armed
	for range 100 {
		faults = append(faults, b.on("poison", proxy.Trigger{Action: proxy.Drop}))
	}
	poison := lockstep.NewIntent("p", debit("a", 2, 1), lockstep.SQL("b", "INSERT INTO note (name) VALUES ('poison')"))
	intents := []lockstep.Intent{poison}
	for i := range 5 {
		intents = append(intents, transfer(fmt.Sprint("t", i), 1, 1))
	}
	outcome := b.together(intents...)[0]
	b.fired(faults[2])
	require.Equal(t, lockstep.Aborted, outcome.State)
	assert.Equal(t, []any{events.CodeTimeout, "b"}, []any{outcome.Error.Code, outcome.Error.Shard})
	assert.Contains(t, outcome.Error.Message, "kept failing for 2s")
	assert.Equal(t, outcome, b.status("p"))
	b.requireMoved(1, 5)
	b.requireMoved(2, 0)
}
