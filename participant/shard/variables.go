package shard

import (
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
)

// standard has the session variables that start from a server's global value and can change
// what a statement gives or stores, besides sql_mode, time_zone and those that setup fixes.
// A vote leaves out the ones that have these values, so the values belong to the log's format:
// never change one.
var standard = []events.Setting{
	{Name: "auto_increment_increment", Value: "1"},
	{Name: "auto_increment_offset", Value: "1"},
	{Name: "block_encryption_mode", Value: "'aes-128-ecb'"},
	{Name: "check_constraint_checks", Value: "1"},
	{Name: "collation_connection", Value: "'utf8mb4_0900_ai_ci'"},
	{Name: "cte_max_recursion_depth", Value: "1000"},
	{Name: "default_collation_for_utf8mb4", Value: "'utf8mb4_0900_ai_ci'"},
	{Name: "default_regex_flags", Value: "''"},
	{Name: "default_week_format", Value: "0"},
	{Name: "div_precision_increment", Value: "4"},
	{Name: "explicit_defaults_for_timestamp", Value: "1"},
	{Name: "foreign_key_checks", Value: "1"},
	{Name: "group_concat_max_len", Value: "1024"},
	{Name: "lc_time_names", Value: "'en_US'"},
	{Name: "max_points_in_geometry", Value: "65536"},
	{Name: "max_recursive_iterations", Value: "1000"},
	{Name: "max_sort_length", Value: "1024"},
	{Name: "max_sp_recursion_depth", Value: "0"},
	{Name: "old_mode", Value: "'UTF8_IS_UTF8MB3'"},
	{Name: "sql_big_selects", Value: "1"},
	{Name: "standard_compliant_cte", Value: "1"},
	{Name: "unique_checks", Value: "1"},
	{Name: "windowing_use_high_precision", Value: "1"},
}

// readVariables fixes the values that all sessions get, whatever becomes of the global ones.
func (s *Server) readVariables() error {
	names := make([]string, len(standard))
	for i, v := range standard {
		names[i] = quote(v.Name)
	}
	// No server has them all.
	known, err := s.askAnchor("SHOW VARIABLES WHERE Variable_name IN (" + strings.Join(names, ",") + ")")
	if err != nil {
		return err
	}
	for _, row := range known {
		s.variables = append(s.variables, events.Setting{Name: row[0].Text})
	}
	rows, err := s.askAnchor(s.variablesSQL())
	if err != nil {
		return err
	}
	for i := range s.variables {
		s.variables[i].Value = literal(rows[0][i])
	}
	s.Unusual = except(s.variables, standard)
	return nil
}

// variablesSQL reads the server's variables, and then max_allowed_packet.
func (s *Server) variablesSQL() string {
	sql := "SELECT "
	for _, v := range s.variables {
		sql += "@@" + v.Name + ", "
	}
	return sql + "@@max_allowed_packet"
}

func literal(v events.Value) string {
	if v.Text != "" && strings.Trim(v.Text, "0123456789") == "" {
		return v.Text
	}
	return quote(v.Text)
}

// setUp readies a new connection. It sets only the variables whose global value
// has changed, since early releases of MySQL 8.0 want a privilege for some.
func (c *Session) setUp() error {
	s := c.server
	rows, err := c.Rows(s.setup(c.use) + ";" + s.variablesSQL())
	if err != nil {
		return err
	}
	c.MaxPacket = int(number(rows[0][len(s.variables)]))
	var changed []events.Setting
	for i, v := range s.variables {
		if literal(rows[0][i]) != v.Value {
			changed = append(changed, v)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return c.Exec(SetSQL(changed))
}

// Adjust gives what turns a session into one that had these Unusual variables, and what turns it back.
func (s *Server) Adjust(unusual []events.Setting) (change, restore []events.Setting) {
	for _, own := range s.Unusual {
		if !slices.ContainsFunc(unusual, named(own.Name)) {
			change = append(change, standard[slices.IndexFunc(standard, named(own.Name))])
		}
	}
	change = append(change, except(unusual, s.variables)...)
	for _, own := range s.variables {
		if slices.ContainsFunc(change, named(own.Name)) {
			restore = append(restore, own)
		}
	}
	return change, restore
}

func named(name string) func(events.Setting) bool {
	return func(v events.Setting) bool { return v.Name == name }
}

func except(all, some []events.Setting) []events.Setting {
	return slices.DeleteFunc(slices.Clone(all), func(v events.Setting) bool { return slices.Contains(some, v) })
}

// SetSQL gives the statement that sets some session variables.
func SetSQL(variables []events.Setting) string {
	assignments := make([]string, len(variables))
	for i, v := range variables {
		assignments[i] = v.Name + " = " + v.Value
	}
	return "SET " + strings.Join(assignments, ", ")
}
