package admit

import (
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/events"
)

// PreparedReplies is how many statements AppendPrepared puts before the one that does the work.
const PreparedReplies = 2

// PlaceholderSQL prepares a statement for AppendPrepared's first to replace.
const PlaceholderSQL = "PREPARE lockstep_intent FROM 'DO 0'"

// AppendPrepared appends a batch that runs the statement as a prepared one, for
// the same connections as AppendSQL. The statement must have arguments.
//
// MySQL treats the user variables of EXECUTE as it treats the parameters of the
// binary protocol, and in text they can share a round trip with other statements.
// The statement is prepared anew each time: an argument of another type than the
// server derived makes it derive all types again, and those would stay for the
// next intent. A connection has one such statement, which each PREPARE replaces.
func (s *Statement) AppendPrepared(dst []byte, args []events.Value) []byte {
	dst = appendVariables(append(dst, "SET "...), len(args), func(dst []byte, i int) []byte {
		return AppendValue(append(dst, '='), args[i])
	})
	dst = AppendString(append(dst, ";PREPARE lockstep_intent FROM "...), strings.Join(s.parts, "?"))
	dst = append(dst, ";EXECUTE lockstep_intent USING "...)
	return appendVariables(dst, len(args), func(dst []byte, _ int) []byte { return dst })
}

// AppendUnset appends the statement that frees the variables of AppendPrepared.
func (s *Statement) AppendUnset(dst []byte) []byte {
	return appendVariables(append(dst, "SET "...), s.Params, func(dst []byte, _ int) []byte {
		return append(dst, "=NULL"...)
	})
}

// appendVariables appends a list of variables, and has after append what follows each.
func appendVariables(dst []byte, count int, after func(dst []byte, i int) []byte) []byte {
	for i := range count {
		dst = strconv.AppendInt(append(dst, "@ls"...), int64(i), 10)
		dst = append(after(dst, i), ',')
	}
	return dst[:len(dst)-1]
}
