package sqltext

// clauses knows where in a statement a table's name may stand.
type clauses struct {
	level
	// outer has a level for each open parenthesis.
	outer []level
	verb  Token
	ddl   bool
	ctes  []string
	// tableNext and cteNext say what a name that comes next is.
	tableNext, cteNext bool
	// targets is set between DELETE and FROM, where a bare name is an alias.
	targets bool
	// index is set in CREATE INDEX and DROP INDEX, where ON names the table.
	index bool
}

// level is the state between one pair of parentheses.
type level struct {
	// query is set where FROM starts a list of tables, unlike in TRIM(x FROM y).
	query bool
	// tables and with say what a comma separates.
	tables, with bool
}

func (c *clauses) symbol(t Token) {
	switch t.Text[0] {
	case '(':
		c.outer, c.level = append(c.outer, c.level), level{tables: c.tableNext}
	case ')':
		if last := len(c.outer) - 1; last >= 0 {
			c.level, c.outer = c.outer[last], c.outer[:last]
		}
		c.tableNext = false
	case ',':
		c.tableNext, c.cteNext = c.tables, c.with
	}
}

// keyword takes a word, and reports whether it is a keyword that matters here.
func (c *clauses) keyword(before, t, after Token) bool {
	switch {
	case c.tableNext && t.Is("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "IGNORE", "INTO", "LATERAL", "IF", "NOT", "EXISTS", "TO", "AS"),
		c.cteNext && t.Is("RECURSIVE"):
	case t.Is("SELECT"):
		c.level, c.tableNext = level{query: true}, false
	case t.Is("WITH") && !after.Is("ROLLUP", "PARSER", "VALIDATION"):
		c.level, c.tableNext, c.cteNext = level{with: true}, false, true
	case t.Is("FROM") && c.query, t.Is("USING") && c.verb.Is("DELETE") && !after.Is("("):
		c.tables, c.tableNext, c.targets = true, true, false
	case t.Is("JOIN", "STRAIGHT_JOIN") && c.tables && !before.Is("FOR"), t.Is("INSERT", "REPLACE") && t == c.verb:
		c.tableNext = true
	case t.Is("TABLE"):
		c.tables, c.tableNext = c.verb.Is("DROP", "RENAME", "ANALYZE", "OPTIMIZE"), true
	case t.Is("UPDATE", "DELETE") && !c.ddl && !before.Is("KEY", "FOR"):
		c.level, c.tableNext, c.targets = level{query: true, tables: true}, true, t.Is("DELETE")
	case t.Is("WHERE", "HAVING", "LIMIT", "WINDOW", "UNION", "EXCEPT", "INTERSECT", "SET", "UPDATE", "DUAL", "VALUES"),
		t.Is("GROUP", "ORDER") && !before.Is("FOR"), t.Is("FOR") && !before.Is("INDEX", "KEY"):
		c.tables, c.tableNext = false, false
	case t.Is("JSON_TABLE"):
		c.tableNext = false
	default:
		return c.ddl && c.ddlKeyword(before, t, after)
	}
	return true
}

func (c *clauses) ddlKeyword(before, t, after Token) bool {
	switch {
	case t.Is("INDEX") && before.Is("CREATE", "UNIQUE", "FULLTEXT", "SPATIAL", "DROP") && !c.verb.Is("ALTER") && len(c.outer) == 0:
		c.index = true
	case t.Is("VIEW") && len(c.outer) == 0 && !c.tableNext && before.Is("CREATE", "ALTER", "DROP", "REPLACE", "UNDEFINED", "MERGE", "TEMPTABLE", "DEFINER", "INVOKER"):
		c.tables, c.tableNext = c.verb.Is("DROP"), true
	case t.Is("ON") && c.index, t.Is("REFERENCES"), t.Is("TRUNCATE") && t == c.verb, t.Is("TO") && c.verb.Is("RENAME"),
		t.Is("RENAME") && !after.Is("COLUMN", "INDEX", "KEY"),
		t.Is("LIKE") && c.verb.Is("CREATE") && !c.query && after.IsName() && (len(c.outer) == 0 || before.Is("(")):
		c.tableNext = true
	default:
		return false
	}
	return true
}
