package readable

import (
	"bytes"
	"encoding"
	"encoding/json/jsontext"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/jsonout"
)

// Entry is an event as it is shown.
type Entry struct {
	Position events.Position `json:"position"`
	Time     time.Time       `json:"time"`
	Type     string          `json:"type"`
	Event    Fields          `json:"event"`
}

// Fields has the fields of a struct that are set, in their order.
type Fields []Field

// Field is a name, and a value that encodes as JSON.
type Field struct {
	Name  string
	Value any
}

// Entry decodes a record. It goes by reflection, and so needs no case for each type of event.
func (v Values) Entry(r events.Record) Entry {
	event := reflect.ValueOf(r.Event).Elem()
	return Entry{Position: r.Position, Time: r.Time.UTC(), Type: Type(r.Event), Event: v.fields(event)}
}

// Entries gives a message's events or, for one that is stray or skipped, one entry that says so.
func (v Values) Entries(m *events.Message) (entries []Entry) {
	note := Entry{Position: events.At(m.Seq, 0), Time: m.Time.UTC()}
	note.Event = Fields{{"subject", m.Subject}, {"bytes", m.Size}}
	switch {
	case m.Stray:
		note.Type = "stray"
		return []Entry{note}
	case m.Damage != nil:
		note.Type, note.Event = "skipped", append(note.Event, Field{"why", m.Damage.Error()})
		return []Entry{note}
	}
	for i := range m.Events {
		entries = append(entries, v.Entry(m.Record(i)))
	}
	return entries
}

// Type names an event's type.
func Type(event events.Event) string { return snake(reflect.TypeOf(event).Elem().Name()) }

// Text gives the entry on one line.
func (e Entry) Text() (string, error) {
	line := fmt.Appendf(nil, "%-9s %s %-10s", e.Position, e.Time.Format("2006-01-02T15:04:05.000Z"), e.Type)
	for _, f := range e.Event {
		value, err := marshal(f.Value)
		if err != nil {
			return "", err
		}
		line = fmt.Appendf(line, " %s=%s", f.Name, value)
	}
	return Printable(string(line)), nil
}

// JSON gives the entry as one line of JSON.
func (e Entry) JSON() (string, error) {
	line, err := marshal(e)
	return Printable(string(line)), err
}

// MarshalJSON writes an object.
func (fields Fields) MarshalJSON() ([]byte, error) {
	var members [][]byte
	for _, f := range fields {
		value, err := marshal(f.Value)
		if err != nil {
			return nil, err
		}
		members = append(members, fmt.Appendf(nil, "%q:%s", f.Name, value))
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

func marshal(value any) ([]byte, error) {
	return jsonout.Marshal(value, jsontext.EscapeForHTML(false))
}

func (v Values) fields(s reflect.Value) (fields Fields) {
	for field, value := range s.Fields() {
		switch zeroCounts := field.Name == "Intent"; {
		case !field.IsExported(), value.IsZero() && !zeroCounts:
		case field.Anonymous && value.Kind() == reflect.Struct:
			fields = append(fields, v.fields(value)...)
		default:
			fields = append(fields, Field{snake(field.Name), v.value(field.Name, value)})
		}
	}
	return fields
}

// value gives what to show for a value in the field of that name.
func (v Values) value(field string, value reflect.Value) any {
	if value.Kind() == reflect.Pointer && !value.IsNil() {
		value = value.Elem()
	}
	switch x := value.Interface().(type) {
	case events.Value:
		return v.Value(x)
	case events.Error:
		return v.Error(&x)
	case string:
		return v.text(field, x)
	case events.Verdict:
		return name(x, "commit", "next_round", "abort", "split")
	case events.Fate:
		return name(x, "witness", "aborted", "stored", "rejected", "deferred", "isolated")
	case events.Protocol:
		return name(x, "text", "prepared", "execute")
	case events.Stall:
		return name(x, "slow", "oversize", "busy")
	case encoding.TextMarshaler, []byte:
		return x
	case fmt.Stringer:
		if value.Kind() != reflect.Pointer {
			return x.String()
		}
	}
	switch value.Kind() {
	case reflect.Struct:
		return v.fields(value)
	case reflect.Slice:
		items := make([]any, value.Len())
		for i := range items {
			items[i] = v.value(field, value.Index(i))
		}
		return items
	}
	return value.Interface()
}

func (v Values) text(field, text string) any {
	switch field {
	case "SQL":
		return v.SQL(text)
	case "Data", "Evidence", "Message", "Value", "Columns": // a column without an alias is named by its expression
		return v.Text(text)
	case "Redo":
		return v.steps(text)
	}
	return text
}

func (v Values) steps(redo string) any {
	var steps []Fields
	for step, err := range events.Steps(redo) {
		if err != nil {
			return fmt.Sprintf("(the last %d bytes of a longer redo log)", len(redo))
		}
		step.Bound, step.LongData = "", nil // Args has the same
		step.SQL = v.StepSQL(step)
		steps = append(steps, v.fields(reflect.ValueOf(*step)))
	}
	return steps
}

// name gives the name of a constant; they count from 1.
func name[N ~uint8](n N, names ...string) string {
	if n == 0 || int(n) > len(names) {
		return fmt.Sprint(uint8(n))
	}
	return names[n-1]
}

var (
	wordStart = regexp.MustCompile(`([a-z])([A-Z])|([A-Z])([A-Z][a-z]{2})`)
	snakes    sync.Map
)

func snake(name string) string {
	known, ok := snakes.Load(name)
	if !ok {
		known = strings.ToLower(wordStart.ReplaceAllString(name, "${1}${3}_${2}${4}"))
		snakes.Store(name, known)
	}
	return known.(string)
}
