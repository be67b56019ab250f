package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lockstep/lockstep/projector/readable"
)

// page writes rows of aligned cells, none of which can act on a terminal.
type page struct{ *tabwriter.Writer }

func newPage(w io.Writer) page { return page{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (p page) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = readable.Printable(fmt.Sprint(cell))
	}
	fmt.Fprintln(p, strings.TrimRight(strings.Join(texts, "\t"), "\t"))
}

func (p page) line(format string, args ...any) { p.row(fmt.Sprintf(format, args...)) }

// table writes nothing if there are no items.
func table[T any](p page, heading string, items []T, cells func(T) []any) {
	if len(items) > 0 {
		fmt.Fprintf(p, "\n%s\n", heading)
	}
	for _, item := range items {
		p.row(cells(item)...)
	}
}

func size(bytes uint64) string { return humanize.IBytes(bytes) }

func partsText(parts []Part) string {
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.Shard + ":" + part.State
	}
	return strings.Join(texts, " ")
}

// WriteText writes the report for people.
func (r *Report) WriteText(w io.Writer) error {
	p := newPage(w)
	if len(r.Problems) == 0 {
		p.line("%s is healthy", r.Name)
	}
	for _, problem := range r.Problems {
		p.line("PROBLEM: %s", problem)
	}
	r.writeShards(p)
	table(p, "UNRESOLVED\tSTATE\tAGE\tGROUP\tSHARDS\tBLOCKER", r.Unresolved.List, func(o Open) []any {
		return []any{o.ID, o.State, o.Age, o.GTID, partsText(o.Parts), o.Blocker}
	})
	if more := r.Unresolved.Matching - len(r.Unresolved.List); more > 0 {
		p.line("and %d more", more)
	}
	table(p, "LOCK WAIT ON\tWAITER\tITS AGE\tHOLDER", r.Waits, func(w Wait) []any { return []any{w.Shard, w.Waiter, w.Age, w.Holder} })
	table(p, "FELL BACK TO TWO PHASES\tAT\tSHARD\tWHY", r.Fallbacks, func(f Fallback) []any {
		return []any{f.GTID, f.Time.UTC().Format(time.RFC3339), f.Shard, f.Why}
	})
	p.row()
	p.row("open", fmt.Sprintf("%d transactions, %d failed, oldest %s", r.Unresolved.Count, r.Unresolved.Failed, r.Unresolved.Oldest))
	p.row("active", fmt.Sprintf("%d groups: highest %d, base %d, bitmap [%x]",
		len(slices.Collect(r.Active.IDs())), r.Active.Highest, r.Active.Base, r.Active.Bitmap))
	p.row("log", fmt.Sprintf("messages %d to %d, %s", r.Log.First, r.Log.Last, size(r.Log.Bytes)))
	if r.Log.Strays > 0 {
		p.row("ignored", fmt.Sprintf("%d stray messages, the last at %d", r.Log.Strays, r.Log.LastStray))
	}
	return p.Flush()
}

func (r *Report) writeShards(p page) {
	table(p, "SHARD\tPRIMARY\tEPOCH\tHEALTH\tLAG", r.Shards, func(s Shard) []any {
		if s.Collecting {
			s.Why = cmp.Or(s.Why, "collecting ids from the other shards")
		}
		return []any{s.Name, cmp.Or(s.Primary, "-"), s.Epoch, s.Health, s.Lag, s.Why}
	})
	var barriers, failures [][]any
	for _, s := range r.Shards {
		for _, b := range s.Barriers {
			barriers = append(barriers, []any{s.Name, b.Kind, b.scope(), b.Age, b.InForce, b.By, b.Reason})
		}
		if f := s.Failure; f != nil {
			failures = append(failures, []any{s.Name, f.Code, f.GTID, f.Evidence})
		}
	}
	table(p, "BARRIER ON\tKIND\tTABLE\tAGE\tIN FORCE\tBY\tREASON", barriers, slices.Clone)
	table(p, "FAILURE ON\tCODE\tGROUP\tEVIDENCE", failures, slices.Clone)
}

// WriteText writes the transaction for people.
func (t *Transaction) WriteText(w io.Writer) error {
	p := newPage(w)
	p.row(t.ID, t.State)
	if t.Error != nil {
		p.row("cause", t.Error)
	}
	if t.GTID != 0 {
		p.row("group", t.GTID)
		p.row("age", t.Age)
	}
	for _, field := range [][2]string{{"shards", partsText(t.Parts)}, {"blocker", t.Blocker}, {"note", t.Gap}} {
		if field[1] != "" {
			p.row(field[0], field[1])
		}
	}
	table(p, "SHARD\tSTATEMENT", t.Statements, func(s Statement) []any { return []any{s.Shard, s.SQL, strings.Join(s.Args, ", ")} })
	table(p, "AFTER\tPOSITION\tEVENT\tSHARD", t.Timeline, func(s Step) []any {
		return []any{s.After, s.Position, s.Type, s.Shard, s.Note}
	})
	return p.Flush()
}
