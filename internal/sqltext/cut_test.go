package sqltext_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
)

var (
	mySQL   = events.Dialect{Version: 80400}
	mariaDB = events.Dialect{Version: 110800, MariaDB: true}
)

func TestCut(t *testing.T) {
	// Each text is to be cut at its |, which is a semicolon.
	for _, marked := range []string{
		"SELECT 1",
		"SELECT 1| SELECT 2| SELECT 3",
		"SELECT ';', \"\\\";\", `;` /* ; */ -- ;\n # ;\n| DO 1",
		"SELECT 1--1| DO 1",
		"SELECT @`;`| DO 1",
		"BEGIN| COMMIT",
		"CREATE TABLE event (begin INT, end INT)| DO 1",
		"CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW SET NEW.end = IF(1, 2, 3)| DO 1",
		"CREATE PROCEDURE p() BEGIN END| DO 1",
		"CREATE PROCEDURE p() BEGIN IF a THEN DO 1; ELSEIF b THEN DO CASE WHEN c THEN 1 END; END IF; END| DO 1",
		"CREATE PROCEDURE p() l: LOOP REPEAT DO REPEAT('x', 2); UNTIL 1 END REPEAT; LEAVE l; END LOOP l| DO 1",
		"CREATE FUNCTION f() RETURNS INT BEGIN CASE 1 WHEN 1 THEN RETURN 1; END CASE; WHILE 1 DO DO 1; END WHILE; END| DO 1",
		"/*!50003 CREATE*/ /*!50003 TRIGGER x BEFORE INSERT ON t FOR EACH ROW BEGIN DO 1; END */| DO 1",
	} {
		var got []string
		for rest := strings.ReplaceAll(marked, "|", ";"); rest != ""; {
			var first string
			first, rest = sqltext.Cut(rest, mySQL)
			got = append(got, first)
		}
		assert.Equal(t, marked, strings.Join(got, "|"))
	}
}

func TestCutLeavesNoEmptyRest(t *testing.T) {
	first, rest := sqltext.Cut("DO 1; ; -- done", mySQL)
	assert.Equal(t, "DO 1", first)
	assert.Empty(t, rest)
}

func TestCutQuotesAsTheModeDoes(t *testing.T) {
	const text = `DO "\"; DO 2 -- "`
	for mode, want := range map[string]string{"": text, "ANSI_QUOTES": `DO "\"`, "NO_BACKSLASH_ESCAPES": `DO "\"`} {
		first, _ := sqltext.Cut(text, sqltext.InMode(mySQL, mode))
		assert.Equal(t, want, first, mode)
	}
}

func TestSettle(t *testing.T) {
	for _, c := range []struct{ text, onMySQL, onMariaDB string }{
		{"a /*! b */ c", "a b c", "a b c"},
		{"a/*!40101b*/c", "a b c", "a b c"},
		{"a /*!80400 b */ /*!80401 c */", "a b", "a"},
		{"a /*!100100 b */ /*M! c */", "a /*M! c */", "a b c"},
		{"a /*!99999 b /* c */ d */ e", "a e", "a e"},
		{"a /*! '*/' /* b */ */", "a '*/' /* b */", "a '*/' /* b */"},
		{"'/*! a */' /*+ b */", "'/*! a */' /*+ b */", "'/*! a */' /*+ b */"},
		{"1--/*!99999 a */2", "1- - 2", "1- - 2"},
		{"a /*!50000 b", "a /*! b", "a /*! b"},
	} {
		for dialect, want := range map[events.Dialect]string{mySQL: c.onMySQL, mariaDB: c.onMariaDB} {
			settled := sqltext.Settle(c.text, dialect)
			assert.Len(t, settled, len(c.text))
			assert.Equal(t, want, strings.Join(strings.Fields(settled), " "), "%s on %+v", c.text, dialect)
		}
	}
}

func TestShape(t *testing.T) {
	for text, want := range map[string]string{
		"UPDATE t SET a = 17, b = 0.25, c = 00 WHERE s = 'it''s'": "UPDATE t SET a = 1, b = 1.5, c = 0 WHERE s = 'x'",
		`DO "42", X'abcd', 0xff, 12345678901234567890`:            "DO '1', X'01', 0x01, 12345678901234567890",
		"DELETE /* why */ FROM t ORDER BY 2 LIMIT 30":             "DELETE FROM t ORDER BY 2 LIMIT 30",
		"DO @a, @@b, ?, é": "DO UUID(), UUID(), ?, `é`",
	} {
		assert.Equal(t, want, sqltext.Shape(text, mySQL))
	}
	assert.Equal(t, "DO `a`", sqltext.Shape(`DO "a"`, sqltext.InMode(mySQL, "ANSI_QUOTES")))
	assert.Equal(t, "DO 17, 'a'", sqltext.Plain(`DO 17, "a"`, mySQL))
}
