package stress

import "context"

// audits read all the bank's money in one snapshot. It never changes.
type audits struct{}

func (audits) script() string                         { return "" }
func (audits) finish(context.Context, *client) error  { return nil }
func (audits) verify(context.Context, []*shard) error { return nil }

func (audits) share(c *client) int {
	if c.interactive() {
		return 2
	}
	return 0
}

func (audits) step(ctx context.Context, c *client) error {
	c.tally.used("snapshot")
	return c.persist(ctx, func(s *session) error {
		var surplus int64
		s.exec("START TRANSACTION READ ONLY")
		for _, i := range c.rand.Perm(len(shardNames)) {
			var sum int64
			s.read(&sum, "SELECT SUM(balance - deposited) FROM "+shardNames[i]+".account")
			surplus += sum - poorAccounts*poorBalance - (accounts-poorAccounts)*richBalance
		}
		if s.err == nil && surplus != 0 {
			c.tally.violate("in a snapshot, the bank's money was off by %d", surplus)
		}
		s.endSnapshot()
		return nil
	})
}
