package wire

import (
	"errors"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
)

const (
	binaryCharset = 63
	// maxExact is the largest integer that every JSON reader keeps exactly.
	maxExact = 1 << 53
)

func value(column *mysql.Field, text string) events.Value {
	kind := events.KindString
	switch column.Type {
	case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG,
		mysql.MYSQL_TYPE_LONGLONG, mysql.MYSQL_TYPE_YEAR:
		text = unpadded(text)
		if n, err := strconv.ParseInt(text, 10, 64); err == nil && -maxExact <= n && n <= maxExact {
			kind = events.KindNumber
		}
	case mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE:
		text, kind = unpadded(text), events.KindNumber
	case mysql.MYSQL_TYPE_DECIMAL, mysql.MYSQL_TYPE_NEWDECIMAL, mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_DATE,
		mysql.MYSQL_TYPE_NEWDATE, mysql.MYSQL_TYPE_TIME, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
	default:
		if column.Charset == binaryCharset || column.Type == mysql.MYSQL_TYPE_BIT {
			kind = events.KindBytes
		}
	}
	return events.Value{Kind: kind, Text: text}
}

// unpadded drops the zeros of ZEROFILL, which JSON forbids.
func unpadded(number string) string {
	for len(number) > 1 && number[0] == '0' && strings.IndexByte("0123456789", number[1]) >= 0 {
		number = number[1:]
	}
	return number
}

// Errno is the number of the server's error, or 0 if err is not one.
func Errno(err error) uint16 {
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
		return refusal.Code
	}
	return 0
}
