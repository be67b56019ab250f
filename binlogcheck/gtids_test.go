package binlogcheck_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/binlogcheck"
)

// MySQL does not send a replica the transactions from before gtid_mode changed.
func TestGTIDsTurnedOffAndOnWhileRunning(t *testing.T) {
	t.Parallel()
	server := ownServer(t)
	r := rigOn(t, server, bank)
	var version string
	r.NoError(server.Admin().QueryRow("SELECT @@version").Scan(&version))
	next, stop := r.follow()
	groups := 0
	commit := func() {
		for _, r.xa = range []bool{false, true} {
			groups++
			r.commit(transfer(fmt.Sprint("t", groups), 1, 5))
		}
	}
	for _, modes := range [][]string{{"ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF"}, {"OFF_PERMISSIVE", "ON_PERMISSIVE", "ON"}} {
		for _, mode := range modes {
			commit()
			// MariaDB always has GTIDs.
			if !strings.Contains(version, "MariaDB") {
				r.exec("a", "SET GLOBAL gtid_mode = "+mode, "SET GLOBAL binlog_transaction_compression = ON", "SET binlog_transaction_compression = ON")
			}
		}
		commit()
		report := r.check()
		r.expect(report, binlogcheck.Pass)
		r.Equal(groups, report.Shards[0].Groups)
	}
	next(func(p binlogcheck.Progress) bool { return p.RowChanges == 8+2*groups })
	r.expect(stop(), binlogcheck.Pass)
	r.execUnlogged("a", "UPDATE account SET balance = 7 WHERE id = 1")
	r.expectOnly(r.check(), binlogcheck.UnloggedChange, "a", "balance=7")
}
