package events

// This file is the binary form of what roles send each other outside the log.

func (p *Party) code(c *codec) {
	number(c, &p.Began)
	number(c, &p.GTID)
	c.digest(&p.Key)
}

func (w *Wait) code(c *codec) {
	w.Waiter.code(c)
	w.Holder.code(c)
	symbol(c, &w.Outsider)
}

func (b *Beat) code(c *codec) {
	c.text(&b.Shard)
	number(c, &b.Epoch)
	c.text((*string)(&b.Health))
	c.text(&b.Detail)
	c.text(&b.Primary)
	c.flag(&b.Working)
	list(c, &b.Applied, eachNumber)
	list(c, &b.Waits, (*Wait).code)
}

func (l *Loans) code(c *codec) {
	l.Round.code(c)
	list(c, &l.IDs, (*Loan).code)
}

func (l *Loan) code(c *codec) {
	number(c, &l.Intent)
	number(c, &l.Statement)
	number(c, &l.ID)
}

func (p *Presence) code(c *codec) {
	number(c, &p.Coordinator)
	c.flag(&p.Leaving)
}

func (r *LookupReply) code(c *codec) {
	number(c, &r.Epoch)
	optional(c, &r.Stored, (*Stored).code)
}

func (f *Frame) code(c *codec) {
	c.digest(&f.Key)
	number(c, &f.Seq)
	number(c, &f.Op)
	c.text(&f.Data)
}

func (k *Call) code(c *codec) {
	number(c, &k.Kind)
	number(c, &k.Began)
	number(c, &k.Isolation)
	c.flag(&k.Snapshot)
	c.flag(&k.ReadOnly)
	c.flag(&k.Logged)
	c.flag(&k.Final)
	number(c, &k.Savepoint)
	number(c, &k.After)
	c.digest(&k.Client)
	c.flag(&k.Pinned)
	number(c, &k.Holds)
	k.Sketch.code(c)
	k.Query.code(c)
}

func (s *Sketch) code(c *codec) {
	list(c, &s.Reads, eachText)
	list(c, &s.Writes, eachText)
	list(c, &s.Functions, eachText)
	list(c, &s.Procedures, eachText)
	list(c, &s.Variables, eachText)
	list(c, &s.Settings, eachText)
	number(c, &s.Traits)
}

func (a *Answer) code(c *codec) {
	number(c, &a.Seq)
	c.text(&a.Data)
	c.flag(&a.More)
	c.text(&a.Variable)
	c.flag(&a.Upload)
	optional(c, &a.Done, (*Done).code)
}

func (d *Done) code(c *codec) {
	c.flag(&d.Rows)
	number(c, &d.Affected)
	number(c, &d.InsertID)
	number(c, &d.Status)
	c.text(&d.Info)
	number(c, &d.LastInsertID)
	number(c, &d.FoundRows)
	optional(c, &d.Error, (*Condition).code)
	c.flag(&d.Ended)
	number(c, &d.Seen)
	c.flag(&d.Wrote)
	c.text(&d.Unloggable)
	c.flag(&d.Pinned)
	c.flag(&d.Unpinned)
	c.flag(&d.Awaited)
}

func (k *Condition) code(c *codec) {
	c.text(&k.Level)
	number(c, &k.Errno)
	c.text(&k.State)
	c.text(&k.Message)
}

func (l *Lease) code(c *codec) { list(c, &l.Keys, eachDigest) }
