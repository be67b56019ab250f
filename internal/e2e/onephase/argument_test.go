package onephase

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lockstep/lockstep"
)

func TestMoneyInStringsIsExact(t *testing.T) {
	r := openShared(t)
	r.reset("CREATE TABLE t (id INT PRIMARY KEY, bal DECIMAL(36,18)); INSERT INTO t VALUES (1, 1000.123456789012345678)")
	in := intent()
	in.Statements = append(in.Statements,
		lockstep.SQL("a", "UPDATE t SET bal = bal - ? WHERE id = 1", lockstep.String("0.1")),
		lockstep.SQL("a", "UPDATE t SET bal = GREATEST(bal - ?, ?) WHERE id = 1",
			lockstep.String("0.02"), lockstep.String("500")))
	r.commit(in)
	assert.Equal(t, "1000.003456789012345678", r.text("a", "SELECT bal FROM t"))
}
