package sim

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// bug is one edit to a copy of the shipping code: in file, the text gets a
// prefix in which BUG is true only while that bug is tried. So one build serves all.
type bug struct {
	name         string
	breaks       Invariant
	file         string
	prefix, text string
}

var bugs = []bug{
	{"a shard votes without proof that earlier transactions live", Serializable,
		"participant/protocol/proof.go", "BUG || ", "lockedAt < min(h.doubted, h.exposed)"},
	{"a round whose news was overtaken is not pinged", Serializable,
		"participant/protocol/proof.go", "BUG || ", "startedAfter == m.clock"},
	{"a shard commits before it reads the decision", LogDecides,
		"participant/protocol/run.go", "BUG && r.clean || ", "r.decidedAt != 0 && !m.heldBack(r):"},
	{"a missing marker is taken for a commit", Atomic,
		"participant/protocol/recover.go", "BUG && !vote.XA || ", "found && marked == Marker"},
	{"the floor passes a commit that is not applied", Atomic,
		"participant/protocol/copies.go", "!(BUG) && ", "r.decidedAt != 0 &&"},
	{"callers are answered before the shards have applied", TrueAnswer,
		"coordinator/protocol/flight.go", "BUG || ", "f.group.Part(shard).Applied ||"},
	{"a stored outcome is given before every shard has applied", TrueAnswer,
		"coordinator/protocol/answer.go", "BUG || ", "stored.Round.GTID.Seq() <= m.state.Seq"},
	{"nobody finishes what a dead coordinator left", Heals,
		"coordinator/protocol/resolve.go", "!(BUG) && ", "m.now.Sub(f.due) >= timing.Grace"},
	{"an intent is aborted with no witness", TrueAnswer,
		"projector/judge.go", "BUG || ", "first:"},
	{"a resent id runs again", SameOutcome,
		"projector/judge.go", "!(BUG) && ", "report.Stored != nil && (stored"},
	{"an id runs again on other shards", SameOutcome,
		"participant/protocol/ids.go", "BUG && !home || ", "!member.Ends() || !home"},
	{"an id runs in two groups that are open together", SameOutcome,
		"participant/protocol/ids.go", "!(BUG) && ", "m.state.Contested("},
	{"a keeper that was away misses ids", SameOutcome,
		"participant/protocol/copies.go", "!(BUG) && ", "r.ring.Keeps(r.name, id)"},
	{"the floor passes a copy that is not stored", SameOutcome,
		"participant/protocol/copies.go", "BUG || ", "len(c.waiting) == 0 || c.waiting[0]"},
	{"a new shard vouches for ids that it has not collected", SameOutcome,
		"participant/protocol/collect.go", "!(BUG) && ", "m.state.HasIDs()"},
	{"a commit does not wait for XA PREPARE", NoFalseAlarm,
		"projector/group.go", "BUG || ", "!p.Vote.XA"},
	{"a checkpoint's events are checked against later epochs", LogDecides,
		"projector/fold.go", "BUG && !s.owns(shard, epoch) || ", "!s.restoring"},
	{"an early commit is shown before its decision", Serializable,
		"participant/protocol/direct.go", "BUG || ", "a.lockedAt < h.exposed"},
	{"others build on an early commit", Serializable,
		"participant/protocol/proof.go", "!(BUG) && ", "r.early && r.decidedAt == 0"},
	{"an aborted early commit is not undone", Serializable,
		"participant/protocol/recover.go", "BUG || ", "!found || marker.Undone"},
	{"a direct commit has no proof that earlier transactions live", Serializable,
		"participant/protocol/direct.go", "BUG || ", "h.clears(a.lockedAt)"},
	{"a direct commit does not wait for its mark", LossIsSeen,
		"participant/protocol/direct.go", "!(BUG) && ", "!m.marks.open || m.state"},
	{"a copy that lacks a mark is trusted", LossIsSeen,
		"participant/protocol/marks.go", "!(BUG) && ", "s.Mark < d.Mark"},
	{"a copy that lacks a tally is trusted", LossIsSeen,
		"participant/protocol/marks.go", "!(BUG) && ", "lacking > 0"},
	{"another server is trusted while the mark is open", LossIsSeen,
		"participant/protocol/marks.go", "!(BUG) && ", "d.Open && !s.took(d)"},
	{"an owner that is deposed is not heard", LossIsSeen,
		"projector/direct.go", "!(BUG) && ", "i >= 0 && directs[i].Open"},
	{"a shard that serves does not mind an earlier owner's tallies", LossIsSeen,
		"participant/protocol/marks.go", "BUG && d.Epoch != m.epoch || ", "m.phase != serving:"},
	{"an owner that loses its server never closes its mark", Heals,
		"participant/protocol/marks.go", "!(BUG && m.trouble != \"\") && ", "last.Open {"},
	{"a snapshot holds no commit back", Serializable,
		"participant/protocol/view.go", "!(BUG) && ", "v != nil && r.decidedAt > v.cut"},
	{"a snapshot does not wait for earlier commits", Serializable,
		"participant/protocol/view.go", "!(BUG) && ", "r.decidedAt != 0 && r.decidedAt <= v.cut"},
	{"a snapshot does not wait for earlier one-phase groups", Serializable,
		"participant/protocol/view.go", "!(BUG) && ", "g.Spec.OnePhase"},
	{"a one-phase group does not mind a snapshot", Serializable,
		"participant/protocol/onephase.go", "!(BUG) && ", "v.position < gtid"},
	{"each party of a deadlock is a victim", OneVictim,
		"coordinator/protocol/cycles.go", "if BUG { victims = append(victims, g.vertices[knot[0]].party) }; ", "victims = append(victims, g.vertices[knot[last]]"},
}

func TestPlantedBugsAreFound(t *testing.T) {
	binary := buildWithBugs(t)
	run := func(planted string, args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), binary, append(args, "-test.run=^TestSeeds$")...)
		cmd.Env = append(os.Environ(), "PLANTED="+planted)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	out, err := run("", "-seeds=100")
	require.NoError(t, err, "with no bug switched on:\n%s", out)

	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			out, err := run(b.name, "-only="+string(b.breaks))
			require.Error(t, err, "no seed found it")
			_, verdict, _ := strings.Cut(out, "oracle   ")
			verdict, _, _ = strings.Cut(verdict, "\n")
			assert.Contains(t, verdict, fmt.Sprintf("breaks %q", b.breaks))
			t.Log(verdict)
		})
	}
}

func buildWithBugs(t *testing.T) (binary string) {
	dir := t.TempDir()
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, source := range plant(t) {
		overlay.Replace[path] = filepath.Join(dir, fmt.Sprintf("%d.go", len(overlay.Replace)))
		require.NoError(t, os.WriteFile(overlay.Replace[path], []byte(source), 0o600))
	}
	data, err := json.Marshal(overlay)
	require.NoError(t, err)
	index, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "sim.test")
	require.NoError(t, os.WriteFile(index, data, 0o600))
	out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", index, "-o", binary, ".").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return binary
}

// plant gives the sources that differ from the shipping ones, by path.
func plant(t *testing.T) map[string]string {
	sources := map[string]string{}
	for _, b := range bugs {
		path, err := filepath.Abs(filepath.Join("../..", b.file))
		require.NoError(t, err)
		if sources[path] == "" {
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			sources[path] = string(source)
		}
		require.Equal(t, 1, strings.Count(sources[path], b.text), "how often %s has %q", b.file, b.text)
		prefix := strings.ReplaceAll(b.prefix, "BUG", fmt.Sprintf("planted == %q", b.name))
		sources[path] = strings.Replace(sources[path], b.text, prefix+b.text, 1)

		dir := filepath.Dir(path)
		sources[filepath.Join(dir, "planted.go")] = "package " + filepath.Base(dir) + `; import "os"; var planted = os.Getenv("PLANTED")`
	}
	return sources
}
