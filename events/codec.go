package events

import (
	"encoding/binary"
	"errors"
	"strings"
)

var errMalformed = errors.New("malformed data")

// codec writes or reads the binary format. One function a type serves both
// directions, so they cannot drift apart. Writing never touches the value.
type codec struct {
	reading bool
	// format is that of the message being read. Zero stands for FormatVersion.
	format uint8
	bad    bool
	out    []byte
	in     string
	// Names and SQL texts repeat, so each is spelled out once a message.
	written map[string]uint64
	read    []string
}

func encode(code func(*codec)) []byte {
	var c codec
	code(&c)
	return c.out
}

func decode(data []byte, code func(*codec)) error {
	c := codec{reading: true, in: string(data)}
	if code(&c); c.bad || c.in != "" {
		return errMalformed
	}
	return nil
}

// since reports whether the data has the fields that a format added.
func (c *codec) since(format uint8) bool { return c.format == 0 || c.format >= format }

func appendUint(buf []byte, v uint64) []byte { return binary.AppendUvarint(buf, v) }

func appendString(buf []byte, s string) []byte { return append(appendUint(buf, uint64(len(s))), s...) }

func (c *codec) fail() { c.bad, c.in = true, "" }

func (c *codec) takeUint() uint64 {
	if c.in != "" && c.in[0] < 0x80 {
		return uint64(c.take(1)[0])
	}
	v, n := binary.Uvarint([]byte(c.in[:min(len(c.in), binary.MaxVarintLen64)]))
	if n <= 0 {
		c.fail()
		return 0
	}
	c.in = c.in[n:]
	return v
}

func (c *codec) take(n uint64) (s string) {
	if n > uint64(len(c.in)) {
		c.fail()
		return ""
	}
	s, c.in = c.in[:n], c.in[n:]
	return s
}

type integer interface {
	~int | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

func number[T integer](c *codec, v *T) {
	if c.reading {
		*v = T(c.takeUint())
	} else {
		c.out = appendUint(c.out, uint64(*v))
	}
}

func (c *codec) flag(v *bool) {
	switch {
	case c.reading:
		*v = c.takeUint() != 0
	case *v:
		c.out = append(c.out, 1)
	default:
		c.out = append(c.out, 0)
	}
}

// text codes a string that, once read, shares the message's memory.
func (c *codec) text(v *string) {
	if c.reading {
		*v = c.take(c.takeUint())
	} else {
		c.out = appendString(c.out, *v)
	}
}

// symbol codes a string that is likely to repeat, and to outlive its message.
func symbol[T ~string](c *codec, v *T) {
	if c.reading {
		*v = T(c.takeSymbol())
		return
	}
	ref := c.written[string(*v)]
	if c.out = appendUint(c.out, ref); ref != 0 {
		return
	}
	if c.written == nil {
		c.written = map[string]uint64{}
	}
	c.written[string(*v)] = uint64(len(c.written) + 1)
	c.out = appendString(c.out, string(*v))
}

func (c *codec) takeSymbol() string {
	ref := c.takeUint()
	if ref == 0 {
		c.read = append(c.read, strings.Clone(c.take(c.takeUint())))
		ref = uint64(len(c.read))
	}
	if ref > uint64(len(c.read)) {
		c.fail()
		return ""
	}
	return c.read[ref-1]
}

func (c *codec) digest(v *Digest) {
	if c.reading {
		copy(v[:], c.take(uint64(len(v))))
	} else {
		c.out = append(c.out, v[:]...)
	}
}

// list codes a slice. An empty one is read as nil.
func list[S ~[]T, T any](c *codec, v *S, each func(*T, *codec)) {
	n := uint64(len(*v))
	number(c, &n)
	if c.reading && n > 0 {
		// Every element takes a byte, which bounds what a bad length can allocate.
		if n > uint64(len(c.in)) {
			c.fail()
			return
		}
		*v = make(S, n)
	}
	for i := 0; i < len(*v) && !c.bad; i++ {
		each(&(*v)[i], c)
	}
}

func optional[T any](c *codec, v **T, code func(*T, *codec)) {
	present := *v != nil
	if c.flag(&present); !present {
		return
	}
	if c.reading {
		*v = new(T)
	}
	code(*v, c)
}

func eachNumber[T integer](v *T, c *codec) { number(c, v) }

func eachText(v *string, c *codec) { c.text(v) }

func symbolOf(v *string, c *codec) { symbol(c, v) }

func eachDigest(v *Digest, c *codec) { c.digest(v) }

func eachByte(v *byte, c *codec) {
	if c.reading {
		*v = c.take(1)[0] // list has checked that there is one
	} else {
		c.out = append(c.out, *v)
	}
}
