package admit

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/events"
)

// IsPlainNumber reports whether text is digits, with a minus sign and a fraction at most, that a DECIMAL can hold.
func IsPlainNumber(text string) bool {
	n, ok := parseNumber(text)
	first, _, end := n.layout()
	isMinusZero := n.negative && first == end
	fits := len(n.fraction) <= maxScale && len(n.whole)+len(n.fraction) <= maxPrecision
	return ok && !n.hasExponent && !isMinusZero && fits
}

var anyNumeral = regexp.MustCompile(`^\s*(?:\+|(-))?(\d*)(?:\.(\d*))?([eE][-+]?\d+)?\s*$`)

// ReadNumber gives the number that a string spells, in any way that a server takes for one.
func ReadNumber(text string) (events.Value, bool) {
	if IsPlainNumber(text) {
		return events.Value{Kind: events.KindNumber, Text: text}, true
	}
	parts := anyNumeral.FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3] == "" {
		return events.Value{}, false
	}
	sign, whole, fraction, exponent := parts[1], cmp.Or(parts[2], "0"), parts[3], parts[4]
	text = sign + strings.TrimSuffix(whole+"."+fraction, ".") + exponent
	return events.Value{Kind: events.KindNumber, Text: text}, true
}

// IsUnsignedLiteral reports whether a server takes a number's literal for a BIGINT UNSIGNED.
func IsUnsignedLiteral(number events.Value) bool {
	var buffer [32]byte
	literal := AppendValue(buffer[:0], number)
	if len(literal) < len("9223372036854775808") {
		return false
	}
	n, err := strconv.ParseUint(string(literal), 10, 64)
	return err == nil && n > math.MaxInt64
}

// IsTooFine reports whether a number has more decimal places than a DECIMAL can have.
func IsTooFine(number events.Value) bool {
	_, fraction, _ := strings.Cut(number.Text, ".")
	return len(fraction) > maxScale
}

// IsTooLong reports whether a server would silently cut a number short.
func IsTooLong(number events.Value) bool {
	n, _ := parseNumber(number.Text)
	return n.tooLong()
}
