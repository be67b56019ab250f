package events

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
	if c.since(2) {
		c.flag(&r.Contested)
	}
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
	if c.since(2) {
		optional(c, &v.Cause, (*Error).code)
		list(c, &v.Settings, (*Setting).code)
		list(c, &v.Zones, (*Zone).code)
		c.flag(&v.ZoneTables)
		number(c, &v.RedoBefore)
	}
}

func (z *Zone) code(c *codec) {
	symbol(c, &z.Name)
	number(c, &z.Rules)
	number(c, &z.Offset)
	number(c, &z.From)
	number(c, &z.Until)
}

func (r *Redo) code(c *codec) {
	symbol(c, &r.Shard)
	number(c, &r.Epoch)
	r.Round.code(c)
	c.text(&r.Data)
}

// Steps have no symbols, so that a redo log can be cut back to a savepoint.

func (s *Setting) code(c *codec) {
	c.text(&s.Name)
	c.text(&s.Value)
}

func (q *Query) code(c *codec) {
	c.text(&q.SQL)
	q.Dialect.code(c)
	number(c, &q.Protocol)
	number(c, &q.Params)
	c.text(&q.Bound)
	list(c, &q.LongData, eachText)
	list(c, &q.Settings, (*Setting).code)
	c.flag(&q.FoundRows)
	number(c, &q.LastInsertID)
}

func (d *Dialect) code(c *codec) {
	number(c, &d.Version)
	c.flag(&d.MariaDB)
	c.flag(&d.ANSIQuotes)
	c.flag(&d.NoBackslashEscapes)
	number(c, &d.Encoding)
}

func (n *Counts) code(c *codec) {
	number(c, &n.Affected)
	number(c, &n.Matched)
	number(c, &n.InsertID)
}

// A step of format 1 starts with its SQL, which is never empty. Later ones start with an empty text.
func (s *Step) code(c *codec) {
	var literals string
	if s.Protocol == ViaLiterals {
		literals = s.SQL
	}
	c.text(&literals)
	if literals == "" {
		s.Query.code(c)
		number(c, &s.Clock)
		number(c, &s.Seed)
		c.flag(&s.Partial)
	} else {
		s.SQL = literals
		list(c, &s.Args, (*Value).code)
		list(c, &s.Settings, (*Setting).code)
		number(c, &s.Clock)
		number(c, &s.Seed)
		number(c, &s.LastInsertID)
	}
	s.Counts.code(c)
	c.flag(&s.Generated)
}
