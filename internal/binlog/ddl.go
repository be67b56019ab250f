package binlog

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	"github.com/pingcap/tidb/pkg/parser/test_driver"
)

// Verb is what DDL does to a table.
type Verb uint8

// The verbs.
const (
	Create Verb = iota
	Truncate
	Drop
	Rename
	Alter
	CreateTrigger
)

// DDL is what a statement did to one table.
type DDL struct {
	Verb Verb
	// Table and RenamedTo are empty for a table of another schema.
	Table, RenamedTo string

	// Columns all take effect at once: each old name is from before the statement.
	Columns []ColumnChange
	// Rekeyed says that the primary key is now Key, which is empty for none.
	Rekeyed bool
	Key     []string
	// Recoded says that every string's character set may have changed.
	Recoded     bool
	ForeignKeys []ForeignKey
	// DroppedConstraints may name foreign keys.
	DroppedConstraints []string
	// Opaque says that the fields above do not tell all that the statement did.
	Opaque bool
}

// ColumnChange adds a column if Old is empty, and drops one if New is.
type ColumnChange struct {
	Old, New string
	// As is nil if the column is dropped, only renamed, or created with its table.
	As *ColumnSpec
	// First and After move the column.
	First bool
	After string
	// Optional is IF EXISTS or IF NOT EXISTS.
	Optional bool
}

// ColumnSpec is a column's definition in DDL.
type ColumnSpec struct {
	Type
	// Size counts an integer's bits, a decimal's digits and a string's characters. For a FLOAT or DOUBLE it
	// is set only if values are rounded. Scale counts the digits after the point.
	Size, Scale int
	Binary      bool
	NotNull     bool
	// Computed is a generated column, and Numbered an AUTO_INCREMENT one.
	Computed, Numbered bool

	// Default is Null if there is none, and Unknown if it takes the server to work it out.
	Default     Cell
	DefaultKind Kind
}

// ddlReader turns a parsed statement into DDL.
type ddlReader struct {
	server *Server
	// schema is the statement's default, and clock its time.
	schema string
	clock  time.Time
}

// name is empty for a table of another schema.
func (r ddlReader) name(schema, table string) string {
	if schema == "" {
		schema = r.schema
	}
	if !r.server.isSchema(schema) {
		return ""
	}
	return r.server.Canonical(table)
}

func (r ddlReader) table(t *ast.TableName) string { return r.name(t.Schema.O, t.Name.O) }

func (r ddlReader) read(statement ast.StmtNode) (list []DDL) {
	switch n := statement.(type) {
	case *ast.CreateTableStmt:
		// With IF NOT EXISTS it is logged even if it did nothing.
		if !n.IfNotExists {
			d := DDL{Verb: Create, Table: r.table(n.Table)}
			for _, c := range n.Cols {
				d.Columns = append(d.Columns, ColumnChange{New: c.Name.Name.O})
			}
			r.addConstraints(&d, n.Cols, n.Constraints...)
			list = append(list, d)
		}
	case *ast.TruncateTableStmt:
		list = append(list, DDL{Verb: Truncate, Table: r.table(n.Table)})
	case *ast.DropTableStmt:
		for _, t := range n.Tables {
			list = append(list, DDL{Verb: Drop, Table: r.table(t)})
		}
	case *ast.RenameTableStmt:
		for _, pair := range n.TableToTables {
			list = append(list, DDL{Verb: Rename, Table: r.table(pair.OldTable), RenamedTo: r.table(pair.NewTable)})
		}
	case *ast.AlterTableStmt:
		list = r.alter(n)
	}
	return list
}

func (r ddlReader) alter(n *ast.AlterTableStmt) []DDL {
	d := DDL{Verb: Alter, Table: r.table(n.Table)}
	var afterwards []DDL
	for _, spec := range n.Specs {
		switch spec.Tp {
		case ast.AlterTableRenameTable:
			afterwards = []DDL{{Verb: Rename, Table: d.Table, RenamedTo: r.table(spec.NewTable)}}
		case ast.AlterTableExchangePartition:
			d.Opaque, afterwards = true, []DDL{{Verb: Alter, Table: r.table(spec.NewTable), Opaque: true}}
		default:
			r.addSpec(&d, spec)
		}
	}
	return append([]DDL{d}, afterwards...)
}

func (r ddlReader) addSpec(d *DDL, spec *ast.AlterTableSpec) {
	optional := spec.IfExists || spec.IfNotExists
	switch spec.Tp {
	case ast.AlterTableAddColumns, ast.AlterTableModifyColumn, ast.AlterTableChangeColumn:
		for _, c := range spec.NewColumns {
			change := ColumnChange{New: c.Name.Name.O, As: r.columnSpec(c), Optional: optional}
			switch spec.Tp {
			case ast.AlterTableChangeColumn:
				change.Old = spec.OldColumnName.Name.O
			case ast.AlterTableModifyColumn:
				change.Old = change.New
			}
			if to := spec.Position; to != nil && to.Tp == ast.ColumnPositionAfter {
				change.After = to.RelativeColumn.Name.O
			} else if to != nil {
				change.First = to.Tp == ast.ColumnPositionFirst
			}
			d.Columns = append(d.Columns, change)
		}
		r.addConstraints(d, spec.NewColumns, spec.NewConstraints...)
	case ast.AlterTableDropColumn:
		d.Columns = append(d.Columns, ColumnChange{Old: spec.OldColumnName.Name.O, Optional: optional})
	case ast.AlterTableRenameColumn:
		d.Columns = append(d.Columns, ColumnChange{Old: spec.OldColumnName.Name.O, New: spec.NewColumnName.Name.O})
	case ast.AlterTableAlterColumn:
		// This may give a column that is being added another default.
		for _, c := range d.Columns {
			d.Opaque = d.Opaque || c.Old == "" && strings.EqualFold(c.New, spec.NewColumns[0].Name.Name.O)
		}
	case ast.AlterTableAddConstraint:
		r.addConstraints(d, nil, spec.Constraint)
	case ast.AlterTableDropForeignKey:
		d.DroppedConstraints = append(d.DroppedConstraints, spec.Name)
	case ast.AlterTableDropCheck:
		d.DroppedConstraints = append(d.DroppedConstraints, spec.Constraint.Name)
	case ast.AlterTableDropPrimaryKey, ast.AlterTableDropIndex:
		d.Rekeyed = d.Rekeyed || spec.Tp == ast.AlterTableDropPrimaryKey || strings.EqualFold(spec.Name, "PRIMARY")
	case ast.AlterTableOption:
		for _, o := range spec.Options {
			d.Recoded = d.Recoded || o.Tp == ast.TableOptionCharset && o.UintValue == ast.TableOptionCharsetWithConvertTo
		}
	case ast.AlterTableDropPartition, ast.AlterTableTruncatePartition, ast.AlterTableReorganizePartition,
		ast.AlterTableImportTablespace, ast.AlterTableDiscardTablespace,
		ast.AlterTableImportPartitionTablespace, ast.AlterTableDiscardPartitionTablespace:
		d.Opaque = true
	}
}

func (r ddlReader) addConstraints(d *DDL, columns []*ast.ColumnDef, constraints ...*ast.Constraint) {
	for _, c := range columns {
		for _, o := range c.Options {
			if o.Tp == ast.ColumnOptionPrimaryKey {
				d.Rekeyed, d.Key = true, []string{c.Name.Name.O}
			}
			// MySQL 8 ignores REFERENCES in a column's definition.
			if o.Tp == ast.ColumnOptionReference && !r.server.mySQL8() {
				d.ForeignKeys = append(d.ForeignKeys, r.foreignKey(d.Table, "", []string{c.Name.Name.O}, o.Refer))
			}
		}
	}
	for _, c := range constraints {
		if c.Tp == ast.ConstraintPrimaryKey {
			d.Rekeyed, d.Key = true, columnNames(c.Keys)
		}
		if c.Tp == ast.ConstraintForeignKey {
			d.ForeignKeys = append(d.ForeignKeys, r.foreignKey(d.Table, c.Name, columnNames(c.Keys), c.Refer))
		}
	}
}

func (r ddlReader) foreignKey(child, name string, columns []string, to *ast.ReferenceDef) ForeignKey {
	key := ForeignKey{Name: name, Child: child, Columns: columns, Referenced: columnNames(to.IndexPartSpecifications)}
	// A parent without a schema is in the child's.
	r.schema = r.server.config.DBName
	key.Parent = r.table(to.Table)
	if to.OnDelete != nil {
		key.OnDelete = actions[to.OnDelete.ReferOpt.String()]
	}
	if to.OnUpdate != nil {
		key.OnUpdate = actions[to.OnUpdate.ReferOpt.String()]
	}
	return key
}

func columnNames(parts []*ast.IndexPartSpecification) (names []string) {
	for _, part := range parts {
		if part.Column != nil {
			names = append(names, part.Column.Name.O)
		}
	}
	return names
}

// sizes has the Size of each type for which DDL gives none, or one that means something else.
var sizes = map[byte]int{
	mysql.MYSQL_TYPE_TINY: 8, mysql.MYSQL_TYPE_SHORT: 16, mysql.MYSQL_TYPE_INT24: 24, mysql.MYSQL_TYPE_LONG: 32,
	mysql.MYSQL_TYPE_LONGLONG: 64, mysql.MYSQL_TYPE_NEWDECIMAL: 10, mysql.MYSQL_TYPE_STRING: 1, mysql.MYSQL_TYPE_BIT: 1,
	mysql.MYSQL_TYPE_TINY_BLOB: 1<<8 - 1, mysql.MYSQL_TYPE_BLOB: 1<<16 - 1, mysql.MYSQL_TYPE_MEDIUM_BLOB: 1<<24 - 1,
	mysql.MYSQL_TYPE_LONG_BLOB: 1<<31 - 1,
}

func (r ddlReader) columnSpec(c *ast.ColumnDef) *ColumnSpec {
	tp := c.Tp
	s := &ColumnSpec{
		Type: Type{Kind: kinds[tp.GetType()], Unsigned: tp.GetFlag()&mysql.UNSIGNED_FLAG != 0, Members: tp.GetElems()},
		Size: tp.GetFlen(), Scale: max(0, tp.GetDecimal()), Binary: tp.GetCharset() == Binary,
	}
	if s.Kind == Integer || s.Size < 0 {
		s.Size = sizes[tp.GetType()]
	}
	for _, o := range c.Options {
		switch o.Tp {
		case ast.ColumnOptionNotNull, ast.ColumnOptionPrimaryKey:
			s.NotNull = true
		case ast.ColumnOptionAutoIncrement:
			s.Numbered = true
		case ast.ColumnOptionGenerated:
			s.Computed = true
		case ast.ColumnOptionDefaultValue:
			s.Default, s.DefaultKind = r.constant(o.Expr)
		}
	}
	return s
}

func (r ddlReader) constant(expression ast.ExprNode) (Cell, Kind) {
	switch e := expression.(type) {
	case *ast.UnaryOperationExpr:
		if c, kind := r.constant(e.V); kind == Decimal && e.Op == opcode.Minus {
			return Cell{Known, append([]byte("-"), c.Text...)}, kind
		}
	case *ast.FuncCallExpr:
		if e.FnName.L == ast.CurrentTimestamp && len(e.Args) == 0 {
			return Cell{Known, []byte(r.clock.UTC().Format(time.DateTime))}, Timestamp
		}
	case ast.ValueExpr:
		switch v := e.GetValue().(type) {
		case nil:
			return Cell{State: Null}, Other
		case string:
			return Cell{Known, []byte(v)}, Text
		case float64:
			return Cell{Known, strconv.AppendFloat(nil, v, 'g', -1, 64)}, Double
		case test_driver.BinaryLiteral:
			return Cell{Known, new(big.Int).SetBytes(v).Append(nil, 10)}, Bit
		case int64, uint64, *test_driver.MyDecimal:
			return Cell{Known, fmt.Append(nil, v)}, Decimal
		}
	}
	return Cell{State: Unknown}, Other
}
