package relay

import "encoding/binary"

// AppendPacket adds a packet to those that wait to be passed on.
func AppendPacket(data []byte, kind Kind, packet []byte) []byte {
	return append(binary.AppendUvarint(append(data, byte(kind)), uint64(len(packet))), packet...)
}

// Deliver passes on the whole packets that AppendPacket has put in data, and gives what is left.
func Deliver(data []byte, to Client) (rest []byte, err error) {
	for len(data) > 0 {
		size, n := binary.Uvarint(data[1:])
		if n <= 0 || uint64(len(data)-1-n) < size {
			break
		}
		end := 1 + n + int(size)
		if err := to.Write(Kind(data[0]), data[1+n:end]); err != nil {
			return nil, err
		}
		data = data[end:]
	}
	return data, nil
}
