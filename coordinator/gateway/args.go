package gateway

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/coordinator/gateway/sqltext"
	"github.com/lockstep/lockstep/events"
)

var errArguments = failure(mysql.ER_WRONG_ARGUMENTS, "Incorrect arguments to mysqld_stmt_execute")

// readArgs reads the parameters of COM_STMT_EXECUTE.
func (p *prepared) readArgs(r *reader, mode sqltext.Mode) ([]events.Value, error) {
	if p.params == 0 {
		return nil, nil
	}
	nulls := r.bytes(uint64(p.params+7) / 8)
	if r.integer(1) != 0 {
		p.types = slices.Clone(r.bytes(2 * uint64(p.params)))
	}
	if r.short || len(p.types) == 0 {
		return nil, errMalformed
	}
	args := make([]events.Value, p.params)
	for i := range args {
		kind, valid := p.types[2*i], true
		if data, long := p.long[i]; long {
			args[i] = stringArg(kind, data, mode)
		} else if nulls[i/8]&(1<<(i%8)) == 0 {
			args[i], valid = readArg(r, kind, p.types[2*i+1]&mysql.PARAM_UNSIGNED != 0, mode)
		}
		if !valid || r.short {
			return nil, errArguments
		}
	}
	return args, nil
}

var integerSizes = map[byte]uint64{
	mysql.MYSQL_TYPE_TINY: 1, mysql.MYSQL_TYPE_SHORT: 2, mysql.MYSQL_TYPE_YEAR: 2,
	mysql.MYSQL_TYPE_INT24: 4, mysql.MYSQL_TYPE_LONG: 4, mysql.MYSQL_TYPE_LONGLONG: 8,
}

func readArg(r *reader, kind byte, unsigned bool, mode sqltext.Mode) (_ events.Value, valid bool) {
	if size := integerSizes[kind]; size > 0 {
		n, spare := r.integer(size), 64-8*size
		if unsigned {
			return number(n), true
		}
		return number(int64(n<<spare) >> spare), true
	}
	switch kind {
	case mysql.MYSQL_TYPE_NULL:
		return events.Value{}, true
	case mysql.MYSQL_TYPE_FLOAT:
		return floatArg(float64(math.Float32frombits(uint32(r.integer(4)))))
	case mysql.MYSQL_TYPE_DOUBLE:
		return floatArg(math.Float64frombits(r.integer(8)))
	}
	data, null := r.text()
	switch {
	case null:
		return events.Value{}, true
	case kind == mysql.MYSQL_TYPE_DATE, kind == mysql.MYSQL_TYPE_DATETIME, kind == mysql.MYSQL_TYPE_TIMESTAMP:
		return dateArg(reader{data: data}, kind != mysql.MYSQL_TYPE_DATE), true
	case kind == mysql.MYSQL_TYPE_TIME:
		return timeArg(reader{data: data}), true
	case kind == mysql.MYSQL_TYPE_DECIMAL, kind == mysql.MYSQL_TYPE_NEWDECIMAL:
		return events.Value{Kind: events.KindNumber, Text: string(data)}, true
	}
	return stringArg(kind, data, mode), true
}

func floatArg(f float64) (_ events.Value, valid bool) {
	return events.Value{Kind: events.KindNumber, Text: strconv.FormatFloat(f, 'e', -1, 64)}, !math.IsNaN(f) && !math.IsInf(f, 0)
}

// stringArg allows for drivers that send bytes as strings.
func stringArg(kind byte, data []byte, mode sqltext.Mode) events.Value {
	if blob := kind >= mysql.MYSQL_TYPE_TINY_BLOB && kind <= mysql.MYSQL_TYPE_BLOB; blob || !mode.Latin1 && !utf8.Valid(data) {
		return events.Value{Kind: events.KindBytes, Text: string(data)}
	}
	return text(mode.Decode(string(data)))
}

// dateArg, like timeArg, reads the fields that are left out as zeros.
func dateArg(r reader, withTime bool) events.Value {
	date := fmt.Sprintf("%04d-%02d-%02d", r.integer(2), r.integer(1), r.integer(1))
	if withTime {
		date += " " + clock(&r, 0)
	}
	return text(date)
}

func timeArg(r reader) events.Value {
	sign := ""
	if r.integer(1) != 0 {
		sign = "-"
	}
	return text(sign + clock(&r, r.integer(4)))
}

func clock(r *reader, days uint64) string {
	whole := fmt.Sprintf("%02d:%02d:%02d", 24*days+r.integer(1), r.integer(1), r.integer(1))
	if micros := r.integer(4); micros > 0 {
		return fmt.Sprintf("%s.%06d", whole, micros)
	}
	return whole
}
