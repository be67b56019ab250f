package events

func (f *Failed) code(c *codec) {
	symbol(c, &f.Shard)
	number(c, &f.Epoch)
	number(c, &f.GTID)
	symbol(c, &f.Code)
	symbol(c, &f.Evidence)
	symbol(c, &f.Loss)
	list(c, &f.IDs, eachText)
	if c.since(2) {
		number(c, &f.Transactions)
		number(c, &f.Floor)
	}
}

func (d *Direct) code(c *codec) {
	symbol(c, &d.Shard)
	number(c, &d.Epoch)
	number(c, &d.Mark)
	c.flag(&d.Open)
	number(c, &d.Server)
	c.flag(&d.SemiSync)
	if c.since(2) {
		number(c, &d.Identity)
		list(c, &d.Tallies, eachNumber)
	}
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
	if c.since(2) {
		c.flag(&r.KeepIDs)
	}
}
