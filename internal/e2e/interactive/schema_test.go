package interactive

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/proxy"
)

func (b *bank) alter(shard, ddl string) {
	b.t.Helper()
	_, err := b.DB(shard).ExecContext(b.ctx, ddl)
	require.NoError(b.t, err)
}

// A connection that has run a statement sends the check of its tables along with it the next time.
func TestASchemaChangedUnannouncedIsNoticedBeforeAStatementRuns(t *testing.T) {
	eachWay(t, func(t *testing.T, setup setup) {
		b := open(t, setup)
		s := b.session()
		s.do("SET sql_mode = 'ANSI_QUOTES', time_zone = '+03:00'")
		transfer := []string{"BEGIN", add("a", 1, -1), "SAVEPOINT p", add("b", 1, 5), "ROLLBACK TO p", add("b", 1, 1), "COMMIT"}
		s.do(transfer...)
		if !b.Shard("b").Server.MariaDB() {
			guarded := b.link.Arm(proxy.Trigger{Match: func(request []byte) bool {
				return proxy.Contains("EXECUTE lockstep_")(request) && proxy.Contains("UPDATE")(request)
			}})
			b.until("a check has gone with its statement", func() bool {
				s.do("BEGIN", add("b", 1, 1), "ROLLBACK")
				select {
				case <-guarded.Fired():
					return true
				default:
					return false
				}
			})
		}

		b.alter("b", "ALTER TABLE account ADD harmless INT")
		s.do(transfer...)
		assert.Equal(t, []string{"98", "102"}, []string{s.text(balance("a", 1)), s.text(balance("b", 1))})

		b.alter("b", "ALTER TABLE account ENGINE = MyISAM")
		s.do("BEGIN", add("a", 1, -1))
		require.ErrorContains(t, s.try(add("b", 1, 1)), "MyISAM")
		s.do("COMMIT")
		require.ErrorContains(t, s.try(add("b", 1, 1)), "MyISAM")
		assert.Equal(t, []string{"97", "102"}, []string{b.stored("a", "SELECT balance FROM account WHERE id = 1"), b.stored("b", "SELECT balance FROM account WHERE id = 1")})
	})
}
