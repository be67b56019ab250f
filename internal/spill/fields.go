package spill

import "encoding/binary"

// AppendUint adds a number to a record.
func AppendUint[N ~uint8 | ~uint32 | ~uint64 | ~int | ~int64](record []byte, n N) []byte {
	return binary.AppendUvarint(record, uint64(n))
}

// AppendBytes adds bytes or text to a record.
func AppendBytes[T ~string | ~[]byte](record []byte, field T) []byte {
	return append(AppendUint(record, len(field)), field...)
}

// Fields is the unread part of a record that this process wrote.
type Fields []byte

// Uint reads what AppendUint wrote.
func (f *Fields) Uint() uint64 {
	n, size := binary.Uvarint(*f)
	*f = (*f)[size:]
	return n
}

// Bytes reads what AppendBytes wrote, without copying it.
func (f *Fields) Bytes() []byte {
	size := f.Uint()
	field := (*f)[:size:size]
	*f = (*f)[size:]
	return field
}

// Text reads what AppendBytes wrote.
func (f *Fields) Text() string { return string(f.Bytes()) }
