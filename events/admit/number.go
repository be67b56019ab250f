package admit

import "strings"

// What a DECIMAL can hold.
const (
	maxPrecision = 65
	maxScale     = 30
)

// number is a JSON number in pieces.
type number struct {
	negative        bool
	unsigned        string
	whole, fraction string
	hasExponent     bool
	exponent        int
}

func parseNumber(s string) (number, bool) {
	var n number
	n.unsigned, n.negative = strings.CutPrefix(s, "-")
	n.whole, s = cutDigits(n.unsigned)
	ok := n.whole != ""
	if byteAt(s, 0) == '.' {
		n.fraction, s = cutDigits(s[1:])
		ok = ok && n.fraction != ""
	}
	if byteAt(s, 0)|0x20 != 'e' {
		return n, ok && s == ""
	}
	sign := byteAt(s, 1)
	if s = s[1:]; sign == '-' || sign == '+' {
		s = s[1:]
	}
	digits, rest := cutDigits(s)
	for i := range len(digits) {
		n.exponent = min(n.exponent*10+int(digits[i]-'0'), 10*MaxBytes)
	}
	if sign == '-' {
		n.exponent = -n.exponent
	}
	n.hasExponent = true
	return n, ok && digits != "" && rest == ""
}

func cutDigits(s string) (digits, rest string) {
	n := span(s, isDigit)
	return s[:n], s[n:]
}

// digit gives digit i of whole and fraction together, which zeros surround.
func (n number) digit(i int) byte {
	switch {
	case i < 0 || i >= len(n.whole)+len(n.fraction):
		return '0'
	case i < len(n.whole):
		return n.whole[i]
	}
	return n.fraction[i-len(n.whole)]
}

// layout says which digits the plain form needs before and after the point.
func (n number) layout() (first, point, end int) {
	end = len(n.whole) + len(n.fraction)
	for first < end && n.digit(first) == '0' {
		first++
	}
	if first == end {
		return 0, 0, 0
	}
	for n.digit(end-1) == '0' {
		end--
	}
	point = len(n.whole) + n.exponent
	return min(first, point), point, max(end, point)
}

// appendTo appends the number. The servers read an exponent as a DOUBLE, so it
// stays only where no DECIMAL could hold the value.
func (n number) appendTo(dst []byte) []byte {
	if n.negative {
		n.negative = false
		return append(n.appendTo(append(dst, "(-"...)), ')')
	}
	if !n.hasExponent {
		return append(dst, n.unsigned...)
	}
	first, point, end := n.layout()
	if end-first > maxPrecision || end-point > maxScale {
		return append(dst, n.unsigned...)
	}
	if first == point {
		dst = append(dst, '0')
	}
	for i := first; i < end; i++ {
		if i == point {
			dst = append(dst, '.')
		}
		dst = append(dst, n.digit(i))
	}
	return dst
}

// tooLong reports whether a server would silently cut the number short.
func (n number) tooLong() bool {
	first, _, end := n.layout()
	return !n.hasExponent && end-first > maxPrecision
}

// isCount reports whether the number is written out as bare digits.
func (n number) isCount() bool {
	first, point, end := n.layout()
	return !n.negative && point == end && end-first <= maxPrecision && (n.hasExponent || n.fraction == "")
}
