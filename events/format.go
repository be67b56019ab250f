package events

// This file is the binary format: the fields of each type, in stored order.
// Changing it means a new FormatVersion, and a reader for the old one.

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
}

func (r *Result) code(c *codec) {
	number(c, &r.RowsAffected)
	number(c, &r.LastInsertID)
	list(c, &r.Columns, symbolOf)
	if len(r.Columns) == 0 {
		return
	}
	list(c, &r.Rows, func(row *[]Value, c *codec) { list(c, row, (*Value).code) })
	if c.reading && r.Rows == nil {
		r.Rows = [][]Value{}
	}
}

func (r *Report) code(c *codec) {
	number(c, &r.Intent)
	list(c, &r.Results, (*Result).code)
	list(c, &r.Generated, eachNumber)
	list(c, &r.Borrowed, eachNumber)
	optional(c, &r.Failure, (*Error).code)
	optional(c, &r.Stored, (*Stored).code)
}

func (v *Vote) code(c *codec) {
	symbol(c, &v.Shard)
	number(c, &v.Epoch)
	v.Round.code(c)
	number(c, &v.Stall)
	number(c, &v.Suspect)
	c.flag(&v.Wrote)
	c.flag(&v.XA)
	symbol(c, &v.SQLMode)
	symbol(c, &v.TimeZone)
	number(c, &v.Updated)
	list(c, &v.Reports, (*Report).code)
	c.text(&v.Redo)
	symbol(c, &v.TwoPhase)
	c.flag(&v.Slow)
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
}

func (f *Failed) code(c *codec) {
	symbol(c, &f.Shard)
	number(c, &f.Epoch)
	number(c, &f.GTID)
	symbol(c, &f.Code)
	symbol(c, &f.Evidence)
	symbol(c, &f.Loss)
	list(c, &f.IDs, eachText)
}

func (f *Floor) code(c *codec) {
	symbol(c, &f.Shard)
	number(c, &f.Epoch)
	number(c, &f.Needs)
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

func (r *Redo) code(c *codec) {
	symbol(c, &r.Shard)
	number(c, &r.Epoch)
	r.Round.code(c)
	c.text(&r.Data)
}

func (s *Snapshot) code(c *codec) { list(c, &s.Readers, eachDigest) }

func (d *Direct) code(c *codec) {
	symbol(c, &d.Shard)
	number(c, &d.Epoch)
	number(c, &d.Mark)
	c.flag(&d.Open)
	number(c, &d.Server)
	c.flag(&d.SemiSync)
}

func (n *Note) code(c *codec) {
	symbol(c, &n.By)
	symbol(c, &n.Reason)
}

func (b *Barrier) code(c *codec) {
	symbol(c, &b.Shard)
	list(c, &b.Tables, symbolOf)
	symbol(c, &b.Mode)
	number(c, &b.Lifts)
	b.Note.code(c)
}

func (b *TableBarrier) code(c *codec) {
	symbol(c, &b.Table)
	symbol(c, &b.Mode)
	number(c, &b.At)
	number(c, &b.Since)
	c.flag(&b.InForce)
	b.Note.code(c)
}

func (e *Enforced) code(c *codec) {
	symbol(c, &e.Shard)
	number(c, &e.Epoch)
	number(c, &e.Barrier)
}

func (a *Accept) code(c *codec) {
	symbol(c, &a.Shard)
	number(c, &a.GTID)
	symbol(c, &a.Code)
	symbol(c, &a.Loss)
	c.flag(&a.All)
	number(c, &a.Floor)
	a.Note.code(c)
}

func (w *Wake) code(c *codec) {
	symbol(c, &w.Shard)
	w.Note.code(c)
}

func (r *Retire) code(c *codec) {
	symbol(c, &r.Shard)
	r.Note.code(c)
}

// Steps have no symbols, so that a redo log can be cut back to a savepoint.

func (s *Setting) code(c *codec) {
	c.text(&s.Name)
	c.text(&s.Value)
}

func (q *Query) code(c *codec) {
	c.text(&q.SQL)
	list(c, &q.Args, (*Value).code)
	list(c, &q.Settings, (*Setting).code)
	number(c, &q.Clock)
	number(c, &q.Seed)
	number(c, &q.LastInsertID)
}

func (n *Counts) code(c *codec) {
	number(c, &n.Affected)
	number(c, &n.Matched)
	number(c, &n.InsertID)
}

func (s *Step) code(c *codec) {
	s.Query.code(c)
	s.Counts.code(c)
	c.flag(&s.Generated)
}
