package mysqld

import (
	"regexp"
	"strings"
)

type statement struct {
	sql  string
	line int
}

var (
	// blank matches space and comments, but not /*! */ and /*M! */, which servers run.
	blank = regexp.MustCompile(`^(?s:\s+|#[^\n]*|--(?:[ \t\r][^\n]*|\n|$)|/\*\*/|/\*(?:[^!M]|M[^!]).*?\*/)`)
	// opaque matches text in which a delimiter means nothing.
	opaque        = regexp.MustCompile(`^(?s:'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?|` + "`[^`]*`?)")
	delimiterLine = regexp.MustCompile(`^(?i)delimiter[ \t]+(\S+)[^\n]*`)
)

// splitScript cuts a script into statements as the mysql client does.
func splitScript(script string) (statements []statement) {
	rest, delimiter, line := strings.TrimPrefix(script, "\ufeff"), ";", 1
	for rest != "" {
		var length int
		if gap := blank.FindString(rest); gap != "" {
			length = len(gap)
		} else if match := delimiterLine.FindStringSubmatch(rest); match != nil {
			delimiter, length = match[1], len(match[0])
		} else if strings.HasPrefix(rest, delimiter) {
			length = len(delimiter)
		} else {
			length = statementLength(rest, delimiter)
			statements = append(statements, statement{sql: rest[:length], line: line})
		}
		line += strings.Count(rest[:length], "\n")
		rest = rest[length:]
	}
	return statements
}

func statementLength(text, delimiter string) (length int) {
	for length < len(text) && !strings.HasPrefix(text[length:], delimiter) {
		switch rest := text[length:]; rest[0] {
		case '\'', '"', '`':
			length += len(opaque.FindString(rest))
		case '#', '-', '/':
			length += max(1, len(blank.FindString(rest)))
		default:
			length++
		}
	}
	return length
}
