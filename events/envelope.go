package events

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// A log message starts with a prefix, which is "LS" and the log's id, and then
// its format. From format 2 on it ends with a checksum of all that. Every later
// format keeps this envelope, so that a reader can tell one from damage.
const (
	prefixBytes   = 10
	checksumBytes = 4
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errCutShort = errors.New("it is cut short")
	errChecksum = errors.New("its checksum is wrong, so it is cut short or changed")
)

func prefix(log LogID) []byte { return binary.BigEndian.AppendUint64([]byte("LS"), uint64(log)) }

func seal(data []byte) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// sealedAs reports whether data ends with the checksum that it would have in a format.
func sealedAs(format uint8, data []byte) bool {
	end := len(data) - checksumBytes
	if end <= prefixBytes {
		return false
	}
	if data[prefixBytes] != format {
		data = bytes.Clone(data)
		data[prefixBytes] = format
	}
	return crc32.Checksum(data[:end], castagnoli) == binary.BigEndian.Uint32(data[end:])
}

// stray reports whether data is surely no message of the log. What may be the
// remains of one is not stray: a piece of the prefix, even an empty one, or a
// prefix that is right in most places. Random ids are that alike once in 60 million.
func stray(own, data []byte) bool {
	compared, right := min(len(data), prefixBytes), 0
	for i := range compared {
		if data[i] == own[i] {
			right++
		}
	}
	if right == compared || sealedAs(FormatVersion, append(bytes.Clone(own), data[compared:]...)) {
		return false
	}
	wholeOfAnotherLog := len(data) > prefixBytes && sealedAs(data[prefixBytes], data)
	return right <= prefixBytes/2 || wholeOfAnotherLog
}

// unseal gives what lies between a message's prefix and its checksum.
func unseal(own, data []byte) ([]byte, error) {
	if len(data) <= prefixBytes {
		return nil, damaged(errCutShort)
	}
	switch format := data[prefixBytes]; {
	case !bytes.HasPrefix(data, own):
		return nil, damaged(errors.New("the log's id in it is changed"))
	case format == 0, format == 1 && sealedAs(FormatVersion, data):
		return nil, damaged(errors.New("its format number is changed"))
	case format == 1:
		return data[prefixBytes:], nil
	case format > FormatVersion && sealedAs(format, data):
		return nil, fmt.Errorf("%w (format %d, and this release reads up to %d)", ErrNewerFormat, format, FormatVersion)
	case format > FormatVersion:
		return nil, fmt.Errorf("%w (format %d); or, as its checksum is wrong, %w", ErrNewerFormat, format, ErrDamaged)
	case !sealedAs(format, data):
		return nil, damaged(errChecksum)
	}
	return data[prefixBytes : len(data)-checksumBytes], nil
}

func damaged(why error) error { return fmt.Errorf("%w: %w", ErrDamaged, why) }
