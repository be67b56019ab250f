package spill

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBufferKeepsWhatIsNotTruncated(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var b Buffer
	defer b.Close()
	var want []string
	var offsets []int64
	for i := range 3000 {
		record := strings.Repeat(fmt.Sprint(i), random.IntN(2000))
		want, offsets = append(want, record), append(offsets, b.Size())
		b.Add([]byte(record))
		if i%700 == 699 {
			keep := len(want) - 1 - random.IntN(500)
			b.Truncate(offsets[keep])
			want, offsets = want[:keep], offsets[:keep]
		}
	}
	var got []string
	for record := range b.All() {
		got = append(got, string(record))
	}
	require.NoError(t, b.Err())
	require.NotNil(t, b.file)
	require.Equal(t, want, got)
}

func TestIndexGivesTheLastValue(t *testing.T) {
	type pair struct{ A, B uint64 }
	const keys = 100_000
	random := rand.New(rand.NewPCG(2, 2))
	var x Index[pair]
	defer x.Close()
	want := make([]pair, keys)
	for i := range uint64(keys) {
		want[i].A = i
		x.Add(3*i+1, want[i])
		if i%10 == 0 {
			old := random.Uint64N(i + 1)
			want[old].B++
			x.Update(3*old+1, func(p *pair) { p.B++ })
		}
	}
	for range 5000 {
		key := random.Uint64N(3*keys + 10)
		got, found := x.Get(key)
		require.Equal(t, key%3 == 1 && key < 3*keys, found)
		if found {
			require.Equal(t, want[key/3], got)
		}
	}
	var got []pair
	for _, value := range x.From(3 * 200) {
		got = append(got, value)
	}
	require.NoError(t, x.Err())
	require.NotNil(t, x.slots.file)
	require.Equal(t, want[200:], got)
}

func TestGrouperKeepsEachKeysOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	g := NewGrouper(64 << 10)
	defer g.Close()
	want := map[string][]string{}
	for i := range 150_000 {
		key := fmt.Sprint(random.IntN(1 + i%5000))
		want[key] = append(want[key], fmt.Sprint(i))
		g.Add([]byte(key), fmt.Append(nil, i))
	}
	got, last, groups := map[string][]string{}, "", 0
	for key, value := range g.All() {
		if string(key) != last {
			last = string(key)
			groups++
		}
		got[last] = append(got[last], string(value))
	}
	require.NotNil(t, g.runs.file)
	require.Len(t, want, groups)
	require.Equal(t, want, got)
}

func TestAnUnusableFolderIsAnError(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	var b Buffer
	b.Add(make([]byte, tailLimit))
	for range b.All() {
		t.Fatal("a failed buffer gave a record")
	}
	require.ErrorContains(t, b.Err(), "TMPDIR")
}
