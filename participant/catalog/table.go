package catalog

import (
	"slices"
	"strings"
)

// table is what the checks need of a table's definition. Columns are named in lower case.
type table struct {
	name, engine string
	columns      []*column
	keys         []index
	// parents has the schema of each table that a foreign key refers to, unless that is its own.
	parents []string
	// refers names each table that a foreign key refers to.
	refers []string
	// versioned is set if the server keeps the history of rows.
	versioned bool
	// clocked is set if it has an expression, or a column of a type that may take or need the present time.
	clocked bool
	// calls has the functions in generated columns and CHECK constraints.
	calls []string
}

type column struct {
	name     string
	dataType string
	// collation is set for text. It is the character set's name if that has its default collation.
	collation                                    string
	notNull, autoIncrement, invisible, generated bool
	unsigned                                     bool
	// followsRow is set if the server may change the value when other columns change.
	followsRow bool
	// oddFormat is set if MariaDB stores it compressed, or as an old release did.
	oddFormat bool
	// reads has the names in a generated column's expression.
	reads []string
	// defaultCalls has the functions in its default.
	defaultCalls []string
}

type index struct {
	unique  bool
	columns []string
	// computed is set if a part is an expression. columns then has every name in it.
	computed bool
	// wholePrimary is set for a primary key that has no prefix of a column as a part.
	wholePrimary bool
	// hashed is set for a unique key that MariaDB keeps as a hash.
	hashed bool
}

func (t *table) column(name string) *column {
	return t.find(func(c *column) bool { return c.name == name })
}

func (t *table) autoIncrement() *column {
	return t.find(func(c *column) bool { return c.autoIncrement })
}

// plainColumn names a column that can be assigned to.
func (t *table) plainColumn() string {
	if c := t.find(func(c *column) bool { return !c.generated }); c != nil {
		return c.name
	}
	return t.columns[0].name
}

func (t *table) find(match func(*column) bool) *column {
	if i := slices.IndexFunc(t.columns, match); i >= 0 {
		return t.columns[i]
	}
	return nil
}

// visible names the columns that * stands for.
func (t *table) visible() []string {
	var names []string
	for _, c := range t.columns {
		if !c.invisible {
			names = append(names, c.name)
		}
	}
	return names
}

// changesKey reports whether assigning to the columns can change an index, or only a unique one.
func (t *table) changesKey(assigned []string, onlyUnique bool) bool {
	changed := slices.Clone(assigned)
	isChanged := func(name string) bool { return slices.Contains(changed, name) }
	for _, c := range t.columns { // A generated column reads only those generated before it.
		if c.followsRow && len(assigned) > 0 || slices.ContainsFunc(c.reads, isChanged) {
			changed = append(changed, c.name)
		}
	}
	return slices.ContainsFunc(t.keys, func(k index) bool {
		return (k.unique || !onlyUnique) && slices.ContainsFunc(k.columns, isChanged)
	})
}

// isString reports whether the column holds text or bytes.
func (c *column) isString() bool {
	return c.collation != "" || strings.HasSuffix(c.dataType, "binary") || strings.HasSuffix(c.dataType, "blob")
}

func (c *column) isFloat() bool { return c.dataType == "float" || c.dataType == "double" }

// hasVariants reports whether two rows can hold different values that count as equal, like 'a' and 'A'.
func (t *table) hasVariants(c *column) bool {
	padded := c.dataType != "char" && !strings.HasSuffix(c.collation, "_0900_bin") && !strings.Contains(c.collation, "_nopad_")
	return c.collation != "" && (padded || !strings.HasSuffix(c.collation, "_bin")) &&
		!slices.ContainsFunc(t.keys, func(k index) bool { return k.unique && !k.computed && slices.Equal(k.columns, []string{c.name}) })
}

func (t *table) names() []string {
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = c.name
	}
	return names
}
