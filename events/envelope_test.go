package events

import (
	"bytes"
	"encoding/hex"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryCutAndEveryChangedBitIsDamage(t *testing.T) {
	for _, event := range sampleEvents() {
		data := sampleMessage(event, event)
		for at := range data {
			_, err := DecodeMessage(sampleLog, data[:at])
			require.ErrorIs(t, err, ErrDamaged, "%T cut at %d", event, at)
			for _, flip := range []byte{1, 2, 3, 4, 8, 16, 32, 64, 128} {
				changed := bytes.Clone(data)
				changed[at] ^= flip
				_, err := DecodeMessage(sampleLog, changed)
				require.ErrorIs(t, err, ErrDamaged, "%T changed at %d", event, at)
			}
		}
	}
}

func TestDamageToFormat1(t *testing.T) {
	golden, err := os.ReadFile("testdata/format-v1.txt")
	require.NoError(t, err)
	for _, line := range strings.Split(string(golden), "\n")[:tagRetire] {
		data, err := hex.DecodeString(strings.Fields(line)[2])
		require.NoError(t, err)
		for at := range data {
			_, err := DecodeMessage(sampleLog, data[:at])
			require.ErrorIs(t, err, ErrDamaged, "%s cut at %d", line, at)
		}
		for at := range prefixBytes + 1 {
			changed := bytes.Clone(data)
			changed[at] ^= 1
			_, err := DecodeMessage(sampleLog, changed)
			require.ErrorIs(t, err, ErrDamaged, "%s changed at %d", line, at)
		}
		for _, unknown := range []tag{0, tagSkip, 200} {
			_, err = DecodeMessage(sampleLog, append(data, byte(unknown), 0, 0, 0, 0, 0, 0))
			require.ErrorContains(t, err, "its event 1 has the tag")
		}
	}
}

func TestANewerFormatIsNoDamage(t *testing.T) {
	data := sampleMessage(&Release{})
	data[prefixBytes] = FormatVersion + 1
	_, err := DecodeMessage(sampleLog, seal(data))
	require.ErrorIs(t, err, ErrNewerFormat)
	require.NotErrorIs(t, err, ErrDamaged)
}

func TestWhatIsSurelyNotTheLogsIsStray(t *testing.T) {
	similarLog, _ := EncodeMessage(sampleLog+1, 1, 1, []Event{&Release{}})
	otherFormat1 := append(prefix(^sampleLog), 1, 7, 1, byte(tagRelease), 0)
	for _, data := range [][]byte{similarLog, otherFormat1, []byte("x"), []byte(`{"id": "order-1"}`), []byte("LSD")} {
		require.Equal(t, &Message{Size: len(data), Stray: true}, decodeSample(t, data))
	}
}

func TestWireVersionsCannotBeMistaken(t *testing.T) {
	kinds := []Wired{
		new(Beat), new(WaitGraph), new(Vote), new(Loans), new(Presence), new(Lease),
		new(LookupReply), new(Frame), new(Call), new(Answer),
	}
	for _, message := range kinds {
		current, unversioned := Encode(filled(message)), encode(message.code)
		next := bytes.Clone(current)
		next[len(wireMark)]++
		require.ErrorContains(t, Decode(unversioned, message), "wire version 1, not 3")
		require.ErrorIs(t, Decode(next, message), ErrOtherVersion)
		require.ErrorIs(t, Decode(EncodeRefusal(ErrOtherVersion), message), ErrRefusal)
		require.Error(t, decode(current, message.code), "version 1 would read a %T", message)
	}
}
