package events

import (
	"cmp"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	sampleLog  LogID = 0x0123456789abcdef
	goldenFile       = "testdata/format-v2.txt"
)

var updateGolden = flag.Bool("update", false, "rewrite "+goldenFile+"; never once that version is released")

// filler gives every field a value of its own, so that one which the format
// leaves out, or stores in another's place, shows.
type filler struct {
	count uint64
	// format, if set, leaves out the fields of later ones.
	format int
}

// stores reads a field's tag, which has the format that added it, or "-" if none stores it.
func (f *filler) stores(field reflect.StructField) bool {
	since, err := strconv.Atoi(cmp.Or(field.Tag.Get("format"), "1"))
	return err == nil && since <= cmp.Or(f.format, FormatVersion)
}

func (f *filler) fill(v reflect.Value) {
	f.count++
	switch kind := v.Kind(); {
	case v.CanInt():
		v.SetInt(int64(f.count) * 100)
	case v.CanUint():
		v.SetUint(f.count * 1001)
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString(fmt.Sprint("é", f.count))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem())
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && f.stores(field) {
				f.fill(value)
			}
		}
	default:
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		}
		for i := range v.Len() {
			f.fill(v.Index(i))
		}
	}
}

func filled[T any](pointer T) T {
	new(filler).fill(reflect.ValueOf(pointer).Elem())
	return pointer
}

func sampleEvents() (samples []Event) {
	for _, tag := range slices.Sorted(maps.Keys(blankEvents)) {
		samples = append(samples, filled(blankEvents[tag]()))
	}
	return samples
}

func sampleMessage(batch ...Event) []byte {
	data, _ := EncodeMessage(sampleLog, 7, 300, batch)
	return data
}

func decodeSample(t *testing.T, data []byte) *Message {
	m, err := DecodeMessage(sampleLog, data)
	require.NoError(t, err)
	return m
}

func TestFormatKeepsEveryField(t *testing.T) {
	stalled := &Vote{Stall: StallBusy, Suspect: NoSuspect}
	noRows := &Vote{Wrote: true, Reports: []Report{{Results: []Result{{Columns: []string{"n"}, Rows: [][]Value{}}}}}}
	for _, event := range append(sampleEvents(), stalled, noRows) {
		// The second copy refers to the first one's names.
		data, packed := sampleMessage(event, event), []Event{event, event}
		if event.Topic() == TopicCheckpoint {
			packed = packed[:1] // readers look for one at the start of a message only
		}
		assert.Equal(t, &Message{Size: len(data), Writer: 7, Counter: 300, Events: packed}, decodeSample(t, data))
	}

	for _, sent := range []Wired{new(Beat), new(LookupReply), new(Frame), new(Call), new(Answer), new(Lease), new(Loans), new(Presence), new(Step)} {
		got := reflect.New(reflect.TypeOf(sent).Elem()).Interface().(Wired)
		require.NoError(t, Decode(Encode(filled(sent)), got))
		assert.Equal(t, sent, got)
	}
}

func TestFormatIsPinned(t *testing.T) {
	var text strings.Builder
	for _, event := range sampleEvents() {
		fmt.Fprintf(&text, "%T %s %s\n", event, event.Topic(), hex.EncodeToString(sampleMessage(event)))
	}
	fmt.Fprintln(&text, "fates", FateWitness, FateAborted, FateStored, FateRejected, FateDeferred, FateIsolated, FateHeld)
	fmt.Fprintln(&text, "stalls", NoStall, StallSlow, StallOversize, StallBusy)
	fmt.Fprintln(&text, "verdicts", Commit, NextRound, Abort, Split)
	fmt.Fprintln(&text, "kinds", KindNull, KindBool, KindNumber, KindString, KindBytes, KindInsertID)
	fmt.Fprintln(&text, "lanes", SoloLane, SessionLane, MainLane)
	fmt.Fprintln(&text, "protocols", ViaLiterals, ViaText, ViaPrepared, ViaExecute, "encodings", UTF8, Latin1, OtherEncoding)
	fmt.Fprintln(&text, "step", hex.EncodeToString(AppendStep(nil, filled(new(Step)))))
	in := Intent{ID: "order-1", Statements: []Statement{*filled(new(Statement)), {Shard: "a"}}}
	txn := NewTransaction(&in, in.Shards())
	fmt.Fprintf(&text, "digest %x home %s\nxid %s %s\n", txn.Digest, txn.Home, Branch{Round: Round{At(3, 1), 2}}.XID(sampleLog), Branch{Key: Key{1, 2}}.XID(sampleLog))

	if *updateGolden {
		require.NoError(t, os.WriteFile(goldenFile, []byte(text.String()), 0o644))
	}
	golden, err := os.ReadFile(goldenFile)
	require.NoError(t, err)
	assert.Equal(t, string(golden), text.String(), "before a release: go test ./events -run TestFormatIsPinned -update")
}

func TestFormat1IsStillRead(t *testing.T) {
	golden, err := os.ReadFile("testdata/format-v1.txt")
	require.NoError(t, err)
	lines := strings.Split(string(golden), "\n")
	for tag := tagGroup; tag <= tagRetire; tag++ {
		want := blankEvents[tag]()
		(&filler{format: 1}).fill(reflect.ValueOf(want).Elem())
		if group, ok := want.(*Group); ok {
			group.LiteralArgs = true
		}
		data, err := hex.DecodeString(strings.Fields(lines[tag-tagGroup])[2])
		require.NoError(t, err)
		assert.Equal(t, []Event{want}, decodeSample(t, data).Events)
	}
}

func TestAStepOfFormat1IsStillRead(t *testing.T) {
	golden, err := os.ReadFile("testdata/format-v1.txt")
	require.NoError(t, err)
	_, line, _ := strings.Cut(string(golden), "\nstep ")
	redo, err := hex.DecodeString(strings.Fields(line)[0])
	require.NoError(t, err)
	var steps []*Step
	for step, err := range Steps(string(redo)) {
		require.NoError(t, err)
		steps = append(steps, step)
	}
	assert.Equal(t, []*Step{{
		SQL: "é3", Args: []Value{{118, "é7"}, {49, "é10"}}, Settings: []Setting{{"é13", "é14"}, {"é16", "é17"}},
		Clock: 1800, Seed: 19019, LastInsertID: 20020, Affected: 22022, Matched: 23023, InsertID: 24024, Generated: true,
	}}, steps)
}

func TestMessageHoldsOneTopicAndFits(t *testing.T) {
	large := &Group{Transactions: []Transaction{{ID: strings.Repeat("x", MaxEventBytes/3)}}}
	for want, queue := range map[int][]Event{
		1:         {&Release{}, &Takeover{}, &Release{}},
		2:         {large, large, large},
		maxEvents: slices.Repeat([]Event{&Release{}}, maxEvents+1),
	} {
		data, packed := EncodeMessage(sampleLog, 1, 1, queue)
		assert.Equal(t, want, packed)
		assert.Len(t, decodeSample(t, data).Events, want)
	}
}

func FuzzDecodeMessage(f *testing.F) {
	for _, event := range sampleEvents() {
		f.Add(sampleMessage(event))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// With its checksum put right, a changed message reaches the events' decoders.
		m, err := DecodeMessage(sampleLog, seal(slices.Clone(data[:max(len(data)-checksumBytes, 0)])))
		if err != nil {
			require.True(t, errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewerFormat), err)
			return
		}
		for _, event := range m.Events {
			if group, ok := event.(*Group); ok {
				group.LiteralArgs = false
			}
			require.Equal(t, []Event{event}, decodeSample(t, sampleMessage(event)).Events)
		}
	})
}
