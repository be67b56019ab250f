package mysqld_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

const savedScript = `-- It's a comment; so is the next.
# DELIMITER //
/*!40101 SET NAMES utf8mb4 */;
CREATE TABLE t (id INT PRIMARY KEY, /* don't; */ delimiter TEXT, ` + "`a;b`" + ` INT);;

delimiter $$
CREATE TRIGGER mark BEFORE INSERT ON t FOR EACH ROW BEGIN
  SET NEW.id = NEW.id--1; -- isn't $$
  SET NEW.delimiter = CONCAT(NEW.delimiter, "$$");
END$$
DELIMITER ;
SET autocommit = 0;
INSERT INTO t VALUES (1, 'a;\'b'';-- 🦆', 0)
--`

func TestScriptAsSaved(t *testing.T) {
	s := mysqld.Shared(t)
	for _, script := range []string{savedScript, "\ufeff" + strings.ReplaceAll(savedScript, "\n", "\r\n")} {
		db := open(t, s.DSN(s.Schema(t, script)))
		assert.Equal(t, "2a;'b';-- 🦆$$", value(t, db, "SELECT CONCAT(id, delimiter) FROM t"))
	}
	for _, empty := range []string{"", "\ufeff\r\n", "-- nothing\n/* at all */;"} {
		assert.NoError(t, open(t, s.DSN(s.Schema(t, empty))).PingContext(t.Context()))
	}
}

func TestBadScriptLeavesNoSchema(t *testing.T) {
	ctx, s := t.Context(), mysqld.Shared(t)
	taken := s.Schema(t, table+"INSERT INTO t VALUES (1)")
	name := taken + "_bad"
	require.ErrorContains(t, s.CreateSchema(ctx, name, table+"\n\n-- next\nSELECT 'open"), "line 4")
	require.ErrorContains(t, s.CreateSchema(ctx, name, "USE "+taken), "remove its CREATE DATABASE and USE")
	require.NoError(t, s.CreateSchema(ctx, name, table))

	require.ErrorContains(t, s.CreateSchema(ctx, taken, table), "exists")
	assert.Equal(t, "1", ids(t, s, taken))
}
