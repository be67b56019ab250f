package events

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The types of MySQL's binary protocol that are more than a string.
const (
	typeDecimal    = 0
	typeTiny       = 1
	typeShort      = 2
	typeLong       = 3
	typeFloat      = 4
	typeDouble     = 5
	typeNull       = 6
	typeTimestamp  = 7
	typeLongLong   = 8
	typeInt24      = 9
	typeDate       = 10
	typeTime       = 11
	typeDateTime   = 12
	typeYear       = 13
	typeNewDecimal = 246
	typeTinyBlob   = 249
	typeBlob       = 252

	unsignedFlag = 0x80
)

var integerSizes = [256]int{typeTiny: 1, typeShort: 2, typeYear: 2, typeInt24: 4, typeLong: 4, typeLongLong: 8}

// ParamTypes gives the two bytes that have each parameter's type.
func (q *Query) ParamTypes() string {
	p := params(q.Bound)
	p.take((q.Params+7)/8 + 1)
	return strings.Clone(p.take(2 * q.Params)) // so that it does not keep the values alive
}

// BindsTime reports whether a parameter is a TIME.
func (q *Query) BindsTime() bool {
	return q.Protocol == ViaPrepared && strings.IndexByte(q.ParamTypes(), typeTime) >= 0
}

// ParamValues reads the parameters of a ViaPrepared query. The server gets their bytes and not
// these, and is the one to refuse a malformed packet. What that lacks reads as zeros.
func (q *Query) ParamValues() []Value {
	if q.Params == 0 {
		return nil
	}
	values := make([]Value, q.Params)
	p := params(q.Bound)
	nulls := p.take((q.Params+7)/8 + 1)
	types := p.take(2 * q.Params)
	if len(types) < 2*q.Params || q.Protocol != ViaPrepared {
		return values
	}
	long := q.longValues()
	for i := range values {
		if data, sent := long[i]; sent {
			values[i] = stringParam(types[2*i], string(data))
		} else if nulls[i/8]&(1<<(i%8)) == 0 {
			values[i] = p.value(types[2*i], types[2*i+1]&unsignedFlag != 0)
		}
	}
	return values
}

func (q *Query) longValues() map[int][]byte {
	if len(q.LongData) == 0 {
		return nil
	}
	long := map[int][]byte{}
	for _, piece := range q.LongData {
		p := params(piece)
		i := int(p.integer(2))
		long[i] = append(long[i], p...)
	}
	return long
}

// params is the part of a packet that has yet to be read.
type params string

func (p *params) take(n int) string {
	if n < 0 || n > len(*p) {
		n = len(*p)
	}
	taken := (*p)[:n]
	*p = (*p)[n:]
	return string(taken)
}

func (p *params) integer(size int) uint64 {
	var bytes [8]byte
	copy(bytes[:], p.take(size))
	return binary.LittleEndian.Uint64(bytes[:])
}

func (p *params) text() string {
	size := p.integer(1)
	switch size {
	case 0xfc, 0xfd:
		size = p.integer(int(size - 0xfa))
	case 0xfe:
		size = p.integer(8)
	}
	return p.take(int(size))
}

func (p *params) value(kind byte, unsigned bool) Value {
	if size := integerSizes[kind]; size > 0 {
		n, spare := p.integer(size), 64-8*size
		if unsigned {
			return Value{KindNumber, strconv.FormatUint(n, 10)}
		}
		return Value{KindNumber, strconv.FormatInt(int64(n<<spare)>>spare, 10)}
	}
	switch kind {
	case typeNull:
		return Value{}
	case typeFloat:
		return floatParam(float64(math.Float32frombits(uint32(p.integer(4)))))
	case typeDouble:
		return floatParam(math.Float64frombits(p.integer(8)))
	case typeDate, typeDateTime, typeTimestamp:
		return Value{KindString, new(params(p.text())).date(kind != typeDate)}
	case typeTime:
		return Value{KindString, new(params(p.text())).duration()}
	case typeDecimal, typeNewDecimal:
		return Value{KindNumber, p.text()}
	}
	return stringParam(kind, p.text())
}

func floatParam(f float64) Value {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return Value{KindString, fmt.Sprint(f)}
	}
	return Value{KindNumber, strconv.FormatFloat(f, 'e', -1, 64)}
}

// stringParam allows for drivers that send bytes as strings.
func stringParam(kind byte, data string) Value {
	if kind >= typeTinyBlob && kind <= typeBlob || !utf8.ValidString(data) {
		return Value{KindBytes, data}
	}
	return Value{KindString, data}
}

func (p *params) date(withTime bool) string {
	date := fmt.Sprintf("%04d-%02d-%02d", p.integer(2), p.integer(1), p.integer(1))
	if withTime {
		date += " " + p.clock(0)
	}
	return date
}

func (p *params) duration() string {
	sign := ""
	if p.integer(1) != 0 {
		sign = "-"
	}
	return sign + p.clock(p.integer(4))
}

func (p *params) clock(days uint64) string {
	whole := fmt.Sprintf("%02d:%02d:%02d", 24*days+p.integer(1), p.integer(1), p.integer(1))
	if micros := p.integer(4); micros > 0 {
		return fmt.Sprintf("%s.%06d", whole, micros)
	}
	return whole
}
