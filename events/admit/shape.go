package admit

// Column is a reference to a column. Name is in lower case; "*" stands for all.
type Column struct{ Table, Name string }

// OperandKind says what is known of an expression's value.
type OperandKind uint8

// The kinds of operand.
const (
	OperandOther   OperandKind = iota // anything not below
	OperandNull                       // NULL
	OperandDefault                    // DEFAULT
	OperandZero                       // 0
	OperandInteger                    // any other whole number
	OperandNumber                     // any other number
	OperandDigits                     // a string that spells a whole number other than 0
	OperandText                       // any other string
	OperandParam                      // a ? mark
	OperandColumn                     // a column
)

// Operand is the outline of an expression.
type Operand struct {
	Kind   OperandKind
	Param  int32
	Column *Column
}

// Source is one item of a FROM clause.
type Source struct {
	Alias string
	// Table has no name for a derived table or a CTE.
	Table Table
	// Keys has the sets of columns that are unique in a derived table.
	Keys [][]string
}

// Equality says that every row found has Column equal to Value. It holds only
// if Column belongs to Sources[First:End], which matters for outer joins.
type Equality struct {
	Column     Column
	Value      Operand
	First, End int
}

// Scan is a FROM clause with the equalities that its rows satisfy.
type Scan struct {
	Sources    []Source
	Equalities []Equality
}

// ChoiceKind says under which condition a Choice is harmless.
type ChoiceKind uint8

// The kinds of choice.
const (
	// ChoiceRow is harmless if Given leaves at most one row of Scan.
	ChoiceRow ChoiceKind = iota
	// ChoiceUngrouped is harmless if Given fixes Columns, as ONLY_FULL_GROUP_BY ensures.
	ChoiceUngrouped
	// ChoiceSpelling picks one of several equal values of Columns. It is
	// harmless unless a collation makes different strings equal.
	ChoiceSpelling
	// ChoiceRounding adds up Columns. It is harmless unless they are floating point.
	ChoiceRounding
)

// Choice is a place where the result may depend on the order in which the server finds rows.
type Choice struct {
	Kind ChoiceKind
	// What names the construct, for messages.
	What string
	// Scan is nil when nothing is known of the rows.
	Scan           *Scan
	Given, Columns []Column
	// KeepsCount is set in a SELECT whose number of rows the choice cannot change.
	KeepsCount bool
}

// Assignment is one item of a SET or ON DUPLICATE KEY UPDATE clause.
type Assignment struct {
	Column Column
	Value  Operand
	Reads  []Column
	// RemembersItself is set for c = LAST_INSERT_ID(c).
	RemembersItself bool
}

// Write is the outline of an INSERT, REPLACE, UPDATE or DELETE.
type Write struct {
	// Scan has the rows that an UPDATE or DELETE finds, or the table of an INSERT.
	Scan *Scan
	// Targets indexes the sources of Scan that may be written.
	Targets []int
	// Order has the columns that order the rows written.
	Order  []Column
	Ignore bool
	// Sets has an UPDATE's assignments, or those of ON DUPLICATE KEY UPDATE.
	Sets []Assignment
	// SetsLastInsertID is set if LAST_INSERT_ID(x) is called other than as c = LAST_INSERT_ID(c).
	SetsLastInsertID bool

	// Columns is an INSERT's column list, in lower case.
	Columns []string
	// Rows is nil for INSERT … SELECT.
	Rows [][]Operand
	// From has the rows of INSERT … SELECT, if its query is a simple one.
	From *Scan
	// Selected has that query's select list.
	Selected []Operand
}
