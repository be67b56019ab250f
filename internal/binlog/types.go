package binlog

import (
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/pingcap/tidb/pkg/parser/charset"
)

// Kind is a family of column types whose cells are spelt alike.
type Kind uint8

// The kinds. Char is CHAR and BINARY, and Text is every other string.
const (
	Other Kind = iota
	Integer
	Decimal
	Float
	Double
	Bit
	Year
	Date
	Time
	Datetime
	Timestamp
	Char
	Text
	Enum
	Set
	JSON
	Geometry
)

// IsString reports whether cells have a character set.
func (k Kind) IsString() bool { return k == Char || k == Text }

// kinds goes by the protocol's types, which the parser uses too.
var kinds = map[byte]Kind{
	mysql.MYSQL_TYPE_TINY: Integer, mysql.MYSQL_TYPE_SHORT: Integer, mysql.MYSQL_TYPE_INT24: Integer,
	mysql.MYSQL_TYPE_LONG: Integer, mysql.MYSQL_TYPE_LONGLONG: Integer,
	mysql.MYSQL_TYPE_NEWDECIMAL: Decimal, mysql.MYSQL_TYPE_FLOAT: Float, mysql.MYSQL_TYPE_DOUBLE: Double,
	mysql.MYSQL_TYPE_BIT: Bit, mysql.MYSQL_TYPE_YEAR: Year, mysql.MYSQL_TYPE_DATE: Date, mysql.MYSQL_TYPE_NEWDATE: Date,
	mysql.MYSQL_TYPE_TIME: Time, mysql.MYSQL_TYPE_TIME2: Time,
	mysql.MYSQL_TYPE_DATETIME: Datetime, mysql.MYSQL_TYPE_DATETIME2: Datetime,
	mysql.MYSQL_TYPE_TIMESTAMP: Timestamp, mysql.MYSQL_TYPE_TIMESTAMP2: Timestamp,
	mysql.MYSQL_TYPE_STRING: Char, mysql.MYSQL_TYPE_VARCHAR: Text, mysql.MYSQL_TYPE_VAR_STRING: Text,
	mysql.MYSQL_TYPE_TINY_BLOB: Text, mysql.MYSQL_TYPE_BLOB: Text, mysql.MYSQL_TYPE_MEDIUM_BLOB: Text,
	mysql.MYSQL_TYPE_LONG_BLOB: Text, mysql.MYSQL_TYPE_ENUM: Enum, mysql.MYSQL_TYPE_SET: Set,
	mysql.MYSQL_TYPE_JSON: JSON, mysql.MYSQL_TYPE_GEOMETRY: Geometry,
}

// dataTypes gives the protocol's type for each of the catalog's. The rest are spatial.
var dataTypes = map[string]byte{
	"tinyint": mysql.MYSQL_TYPE_TINY, "smallint": mysql.MYSQL_TYPE_SHORT, "mediumint": mysql.MYSQL_TYPE_INT24,
	"int": mysql.MYSQL_TYPE_LONG, "bigint": mysql.MYSQL_TYPE_LONGLONG, "decimal": mysql.MYSQL_TYPE_NEWDECIMAL,
	"float": mysql.MYSQL_TYPE_FLOAT, "double": mysql.MYSQL_TYPE_DOUBLE, "bit": mysql.MYSQL_TYPE_BIT,
	"year": mysql.MYSQL_TYPE_YEAR, "date": mysql.MYSQL_TYPE_DATE, "time": mysql.MYSQL_TYPE_TIME2,
	"datetime": mysql.MYSQL_TYPE_DATETIME2, "timestamp": mysql.MYSQL_TYPE_TIMESTAMP2,
	"char": mysql.MYSQL_TYPE_STRING, "binary": mysql.MYSQL_TYPE_STRING,
	"varchar": mysql.MYSQL_TYPE_VARCHAR, "varbinary": mysql.MYSQL_TYPE_VARCHAR,
	"tinytext": mysql.MYSQL_TYPE_BLOB, "text": mysql.MYSQL_TYPE_BLOB, "mediumtext": mysql.MYSQL_TYPE_BLOB,
	"longtext": mysql.MYSQL_TYPE_BLOB, "tinyblob": mysql.MYSQL_TYPE_BLOB, "blob": mysql.MYSQL_TYPE_BLOB,
	"mediumblob": mysql.MYSQL_TYPE_BLOB, "longblob": mysql.MYSQL_TYPE_BLOB,
	"enum": mysql.MYSQL_TYPE_ENUM, "set": mysql.MYSQL_TYPE_SET, "json": mysql.MYSQL_TYPE_JSON,
}

// Type is what it takes to read a column's cells.
type Type struct {
	Kind     Kind
	Unsigned bool
	// Members has the names of an ENUM or SET, if they are known.
	Members []string
}

// The character sets that the code tells apart.
const (
	Binary  = "binary"
	Latin1  = "latin1"
	UTF8MB3 = "utf8mb3"
	UTF8MB4 = "utf8mb4"
)

// charsetOf gives the character set of a collation, or "".
func charsetOf(collation uint64) string {
	// MariaDB numbers its NO PAD collations from 1024, and its UCA 14 ones from 2048.
	const noPad, uca14, perCharset = 1024, 2048, 256
	switch {
	case collation >= uca14+2*perCharset:
		return ""
	case collation >= uca14+perCharset:
		return UTF8MB4
	case collation >= uca14:
		return UTF8MB3
	}
	c, err := charset.GetCollationByID(int(collation % noPad))
	if err != nil {
		return ""
	}
	return charsetName(c.CharsetName)
}

func charsetName(name string) string {
	if name == "utf8" {
		return UTF8MB3
	}
	return name
}

// typeFrom sets what the binlog says of each column, which holds even if the table was altered since.
func (t *Table) typeFrom(m *replication.TableMapEvent) {
	signs, collations := m.UnsignedMap(), m.CollationMap()
	enums, sets := m.EnumStrValueMap(), m.SetStrValueMap()
	t.typed = len(signs)+len(collations) > 0
	for i := range t.Columns {
		c := &t.Columns[i]
		c.logged = m.ColumnType[i]
		c.Kind = kinds[c.logged]
		if len(signs) > 0 {
			c.Unsigned = signs[i]
		}
		switch {
		case m.IsEnumColumn(i):
			c.Type = Type{Kind: Enum, Unsigned: true, Members: enums[i]}
		case m.IsSetColumn(i):
			c.Type = Type{Kind: Set, Unsigned: true, Members: sets[i]}
		case c.Kind == Bit:
			c.Unsigned = true
		}
		if t.typed && !c.Kind.IsString() {
			c.Charset = ""
		} else if name := charsetOf(collations[i]); name != "" {
			c.Charset = name
		}
		if c.padTo = 0; c.Kind == Char && c.Charset == Binary {
			c.padTo = int(m.ColumnMeta[i] & 0xff)
		}
	}
}
