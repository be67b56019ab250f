package shard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/catalog"
)

// Mode is how a client's connection begins and ends transactions.
type Mode struct {
	Style     Style
	Isolation events.Isolation
}

// Style is what a statement does about committing.
type Style uint8

// The styles. The zero value is that of a connection in an unknown one.
const (
	// Reading commits each statement, and the server lets none of them write.
	Reading Style = iota + 1
	// Transacting commits nothing unasked.
	Transacting
	// Committing commits each statement.
	Committing
)

func (m Mode) sql() string {
	access, autocommit := "READ WRITE", 1
	switch m.Style {
	case Reading:
		access = "READ ONLY"
	case Transacting:
		autocommit = 0
	}
	level := strings.ReplaceAll(m.Isolation.String(), "-", " ")
	return fmt.Sprintf("SET SESSION TRANSACTION ISOLATION LEVEL %s, %s; SET autocommit = %d", level, access, autocommit)
}

// state is what has been set on a client's connection.
type state struct {
	mode Mode
	// asked and quoting are what the last client wanted, if adopted.
	asked   []events.Setting
	quoting quoting
	adopted bool
	// applied has the variables that differ from the server's base, by name. An empty value is unknown.
	applied []events.Setting
	// ClockSet says that timestamp has a value that no client asked for.
	ClockSet bool
}

// quoting is the part of sql_mode that a gateway has read a text by.
type quoting struct{ ansiQuotes, noBackslashEscapes bool }

func quotingOf(q *events.Query) quoting {
	return quoting{q.Dialect.ANSIQuotes, q.Dialect.NoBackslashEscapes}
}

func (c *state) has(q *events.Query) bool {
	return c.adopted && c.quoting == quotingOf(q) && slices.Equal(c.asked, q.Settings)
}

func (s *Server) noteBase() {
	s.base = maps.Clone(s.dsn.Params)
	if s.base == nil {
		s.base = map[string]string{}
	}
	s.base["character_set_client"], s.base["character_set_results"] = "'utf8mb4'", "'utf8mb4'"
	s.base["character_set_connection"] = "'utf8mb4'"
	for _, setting := range slices.Concat(s.variables, s.fixed()) {
		s.base[setting.Name] = setting.Value
	}
}

// Adopt gives the session a client's settings and a mode. That takes a trip of its
// own, since the next text could be misread if this failed unseen.
func (c *Session) Adopt(q *events.Query, mode Mode) error {
	var statements []string
	if mode != c.mode {
		statements = append(statements, mode.sql())
	}
	wanted := c.applied
	if !c.has(q) {
		wanted = c.server.effective(q)
	}
	if err := c.apply(statements, wanted); err != nil {
		c.mode = Mode{} // the server sets all of the variables or none, but may have set the mode
		return err
	}
	c.mode, c.asked, c.quoting, c.adopted = mode, q.Settings, quotingOf(q), true
	return nil
}

// Revert takes back a client's settings if they could change what Lockstep's own SQL gives.
func (c *Session) Revert() error {
	matters := func(v events.Setting) bool { return v.Name != "collation_connection" && v.Name != "time_zone" }
	if !slices.ContainsFunc(c.applied, matters) {
		return nil
	}
	c.adopted = false
	return c.apply(nil, nil)
}

// Unsettle notes that a statement may have changed a variable.
func (c *Session) Unsettle(name string) {
	switch c.adopted = false; name {
	case "autocommit", "transaction_isolation", "tx_isolation", "transaction_read_only", "tx_read_only":
		c.mode = Mode{}
	default:
		c.applied = events.WithSetting(c.applied, name, "")
	}
}

// Applied has the session's variables that are not as on a new connection. The caller must not change it.
func (c *Session) Applied() []events.Setting { return c.applied }

// SQLMode gives the session's sql_mode, quoted.
func (c *Session) SQLMode() string {
	return cmp.Or(events.SettingOf(c.applied, "sql_mode"), c.server.base["sql_mode"])
}

func (c *Session) apply(statements []string, wanted []events.Setting) error {
	var changes []events.Setting
	for _, old := range c.applied {
		if !slices.ContainsFunc(wanted, named(old.Name)) {
			changes = append(changes, events.Setting{Name: old.Name, Value: cmp.Or(c.server.base[old.Name], "DEFAULT")})
		}
	}
	for _, setting := range wanted {
		if !slices.Contains(c.applied, setting) {
			changes = append(changes, setting)
		}
	}
	if len(changes) > 0 {
		statements = append(statements, SetSQL(changes))
	}
	if len(statements) == 0 {
		return nil
	}
	err := c.Exec(strings.Join(statements, ";"))
	if err == nil {
		c.applied = wanted
	}
	return err
}

// effective gives the variables to set for a client. Unless it has set sql_mode, that is the server's.
func (s *Server) effective(q *events.Query) []events.Setting {
	settings := slices.Clone(q.Settings)
	if !slices.ContainsFunc(settings, named("sql_mode")) {
		settings = events.WithSetting(settings, "sql_mode", quote(catalog.ClientSQLMode(s.serverSQLMode, q.Dialect)))
	}
	return slices.DeleteFunc(settings, func(v events.Setting) bool {
		// MariaDB too takes its own default for a collation that only MySQL has.
		foreign := s.MariaDB && v.Name == "collation_connection" && strings.Contains(v.Value, "_0900_")
		return foreign || s.base[v.Name] == v.Value
	})
}
