package events

// The format files have the fields of each type, in stored order. A released
// format never changes: a later one adds its fields under c.since.

func (r *Round) code(c *codec) {
	number(c, &r.GTID)
	number(c, &r.N)
}

func (v *Value) code(c *codec) {
	number(c, &v.Kind)
	c.text(&v.Text)
}

func (s *Statement) code(c *codec) {
	symbol(c, &s.Shard)
	symbol(c, &s.SQL)
	list(c, &s.Args, (*Value).code)
	optional(c, &s.ExpectRows, eachNumber)
}

func (t *Transaction) code(c *codec) {
	c.text(&t.ID)
	c.digest(&t.Digest)
	symbol(c, &t.Home)
	list(c, &t.Statements, (*Statement).code)
	list(c, &t.Publish, (*Publication).code)
	if c.since(2) {
		symbol(c, &t.Keeper)
	}
}

func (p *Publication) code(c *codec) {
	symbol(c, &p.Subject)
	c.text(&p.Data)
}

func (e *Error) code(c *codec) {
	symbol(c, &e.Code)
	symbol(c, &e.Shard)
	optional(c, &e.Statement, eachNumber)
	number(c, &e.MySQLErrno)
	symbol(c, &e.Message)
}

func (s *Stored) code(c *codec) {
	c.digest(&s.Digest)
	s.Round.code(c)
	number(c, &s.Intent)
	number(c, &s.Clock)
	optional(c, &s.Error, (*Error).code)
}

func (x *Exclusion) code(c *codec) {
	number(c, &x.Intent)
	number(c, &x.Fate)
	optional(c, &x.Error, (*Error).code)
	optional(c, &x.Stored, (*Stored).code)
}

func (g *Group) code(c *codec) {
	number(c, &g.Ref)
	number(c, &g.Lane)
	number(c, &g.Clock)
	number(c, &g.Seed)
	list(c, &g.Transactions, (*Transaction).code)
	list(c, &g.Plan, (*Exclusion).code)
	list(c, &g.Shards, symbolOf)
	c.flag(&g.Named)
	c.flag(&g.OnePhase)
	if c.since(2) {
		list(c, &g.Asked, symbolOf)
	}
	if c.reading {
		g.LiteralArgs = !c.since(2)
	}
}

func (p *Prepared) code(c *codec) {
	symbol(c, &p.Shard)
	number(c, &p.Epoch)
	p.Round.code(c)
}

func (d *Decision) code(c *codec) {
	d.Round.code(c)
	number(c, &d.Verdict)
	list(c, &d.Plan, (*Exclusion).code)
	symbol(c, &d.Reason)
	list(c, &d.Votes, (*Vote).code)
}

func (a *Applied) code(c *codec) {
	symbol(c, &a.Shard)
	number(c, &a.Epoch)
	number(c, &a.GTID)
}

func (r *Release) code(c *codec) { number(c, &r.GTID) }

func (t *Takeover) code(c *codec) {
	symbol(c, &t.Shard)
	number(c, &t.Replaces)
	if c.since(2) {
		c.flag(&t.Rebound)
	}
}

func (f *Floor) code(c *codec) {
	symbol(c, &f.Shard)
	number(c, &f.Epoch)
	number(c, &f.Needs)
	if c.since(2) {
		list(c, &f.Ring, symbolOf)
	}
}

func (w *WriterMark) code(c *codec) {
	number(c, &w.Writer)
	number(c, &w.Counter)
}

func (s *ShardState) code(c *codec) {
	symbol(c, &s.Name)
	number(c, &s.Epoch)
	number(c, &s.Needs)
	optional(c, &s.Failure, (*Failed).code)
	optional(c, &s.Direct, (*Direct).code)
	list(c, &s.Barriers, (*TableBarrier).code)
	list(c, &s.Accepted, (*Accept).code)
	c.flag(&s.Retired)
	if c.since(2) {
		list(c, &s.Ring, symbolOf)
		c.flag(&s.Rebound)
		list(c, &s.EarlierDirects, (*Direct).code)
	}
}

func (k *Checkpoint) code(c *codec) {
	number(c, &k.Through)
	list(c, &k.Writers, (*WriterMark).code)
	list(c, &k.Shards, (*ShardState).code)
	list(c, &k.Trail, eachNumber)
	k.Active.code(c)
}

func (l *ActiveList) code(c *codec) {
	number(c, &l.Highest)
	number(c, &l.Base)
	list(c, &l.Bitmap, eachByte)
	list(c, &l.Older, eachNumber)
}

func (s *Snapshot) code(c *codec) { list(c, &s.Readers, eachDigest) }
