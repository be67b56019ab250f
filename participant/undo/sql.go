package undo

// appendList appends an item for each column, with commas between them.
func appendList(sql []byte, columns []column, item func([]byte, *column) []byte) []byte {
	for i := range columns {
		if i > 0 {
			sql = append(sql, ',')
		}
		sql = item(sql, &columns[i])
	}
	return sql
}

func appendName(sql []byte, c *column) []byte { return append(sql, c.quoted...) }

func appendTerm(sql []byte, c *column) []byte { return append(sql, c.term()...) }

// appendTuples appends one list in parentheses for each row.
func appendTuples(sql []byte, columns []column, rows []row, item func([]byte, *column, row) []byte) []byte {
	for _, r := range rows {
		sql = appendList(append(sql, '('), columns, func(sql []byte, c *column) []byte { return item(sql, c, r) })
		sql = append(sql, "),"...)
	}
	return sql[:len(sql)-1]
}

func (t *table) appendWhere(sql []byte, rows ...row) []byte {
	sql = append(appendList(append(sql, " WHERE ("...), t.key, appendName), ')')
	match := func(sql []byte, c *column, r row) []byte { return c.appendMatch(sql, r[c.at]) }
	if len(rows) == 1 { // MariaDB uses no index for IN with one tuple in an UPDATE.
		return appendTuples(append(sql, " = "...), t.key, rows, match)
	}
	return append(appendTuples(append(sql, " IN ("...), t.key, rows, match), ')')
}

// selectSQL reads and locks the rows that have these rows' keys: first the key, then the columns.
func (t *table) selectSQL(rows []row) string {
	sql := append(appendList([]byte("SELECT "), t.key, appendTerm), ',')
	sql = append(appendList(sql, t.columns, appendTerm), " FROM "+t.quoted...)
	return string(append(t.appendWhere(sql, rows...), " FOR UPDATE"...))
}

func (t *table) appendDelete(sql []byte, rows []row) []byte {
	return t.appendWhere(append(sql, "DELETE FROM "+t.quoted...), rows...)
}

func (t *table) appendInsert(sql []byte, rows []row) []byte {
	sql = append(appendList(append(sql, "INSERT INTO "+t.quoted+" ("...), t.columns, appendName), ") VALUES "...)
	return appendTuples(sql, t.columns, rows, func(sql []byte, c *column, r row) []byte { return c.appendValue(sql, r[c.at]) })
}

// appendUpdate sets what changed, and what the server would otherwise set itself.
func (c *change) appendUpdate(sql []byte) []byte {
	var set []column
	for _, col := range c.columns {
		if col.followsRow || !identical(c.before[col.at], c.after[col.at]) {
			set = append(set, col)
		}
	}
	if len(set) == 0 {
		return append(sql, "DO 0"...)
	}
	sql = appendList(append(sql, "UPDATE "+c.quoted+" SET "...), set, func(sql []byte, col *column) []byte {
		return col.appendValue(append(sql, col.quoted+"="...), c.before[col.at])
	})
	return c.appendWhere(sql, c.after)
}
