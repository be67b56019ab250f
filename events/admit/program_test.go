package admit

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const trigger = "CREATE DEFINER=`a VIEW b`@`%` TRIGGER `x` BEFORE INSERT ON `t` FOR EACH ROW " + `main: BEGIN
  DECLARE a, b DECIMAL(5, 2) DEFAULT (SELECT 1 FROM t1);
  DECLARE oops CONDITION FOR SQLSTATE '45000';
  DECLARE c CURSOR FOR SELECT 1 FROM t2;
  DECLARE CONTINUE HANDLER FOR NOT FOUND, SQLSTATE VALUE '23000', 1062 DELETE FROM t3;
  DECLARE EXIT HANDLER FOR oops BEGIN END;
  IF CASE WHEN a THEN 1 END = (SELECT 1 FROM t4) THEN SET a = 1, NEW.n := (SELECT 1 FROM t5);
  ELSEIF EXISTS (SELECT 1 FROM t6) THEN SIGNAL oops SET MESSAGE_TEXT = 'no; END';
  ELSE SELECT 1, 2 INTO a, b FROM t7; END IF;
  OPEN c;
  l: LOOP FETCH c INTO a; LEAVE l; END LOOP l;
  WHILE (SELECT 1 FROM t8) DO CALL s.P((SELECT 1 FROM t9), b); END WHILE;
  REPEAT UPDATE t10 SET n = 1; UNTIL (SELECT 1 FROM t11) END REPEAT;
  CASE (SELECT 1 FROM t12) WHEN 1 THEN CALL q(); ELSE BEGIN INSERT INTO t13 VALUES (1); END; END CASE;
  CASE WHEN a THEN SELECT 1 FROM t14 INTO b; END CASE;
  SET b = 2;
END main`

func TestProgramShowsAllThatItRuns(t *testing.T) {
	p, err := ParseProgram(trigger, "")
	require.NoError(t, err)
	assert.Equal(t, []string{"t1", "t2", "t3", "t4", "t5", "t6", "t7", "t8", "t9", "t10", "t11", "t12", "t13", "t14"}, tableNames(p.Statements...))
	assert.Equal(t, []Routine{{Schema: "s", Name: "p"}, {Name: "q"}}, p.Calls)
}

func TestRoutineHeads(t *testing.T) {
	for _, definition := range []string{
		"CREATE DEFINER=`a`@`%` FUNCTION `f`(a DECIMAL(5,2), b ENUM('x','y')) RETURNS varchar(5) CHARSET utf8mb4\n" +
			" READS SQL DATA COMMENT 'BEGIN' l: BEGIN SET a = 1; RETURN (SELECT 1 FROM t); END",
		"CREATE DEFINER=`a`@`%` PROCEDURE `p`(IN a INT, OUT b INT)\n SQL SECURITY INVOKER COMMENT 'x' SET b = (SELECT 1 FROM t)",
	} {
		p, err := ParseProgram(definition, "")
		require.NoError(t, err, definition)
		assert.Equal(t, 2, p.Params)
		assert.Equal(t, []string{"t"}, tableNames(p.Statements...))
	}
}

func TestProgramKeepsItsSQLMode(t *testing.T) {
	p, err := ParseProgram(`CREATE DEFINER="a"@"%" PROCEDURE "p"() SELECT '\' FROM "t"`, "ANSI_QUOTES,NO_BACKSLASH_ESCAPES")
	require.NoError(t, err)
	assert.Equal(t, []string{"t"}, tableNames(p.Statements...))
	_, err = ParseProgram("CREATE PROCEDURE p() SELECT 1", "ORACLE")
	assert.ErrorContains(t, err, "ORACLE")
}

func TestProgramMayNotTouchTheConnection(t *testing.T) {
	for body, cause := range map[string]string{
		"SET @a = 1":                     "variables",
		"SET foreign_key_checks = 0":     "changes the connection",
		"SET SESSION sql_mode = ''":      "changes the connection",
		"SET NEW.a = 1, time_zone = 'a'": "changes the connection",
		"BEGIN BEGIN DECLARE insert_id INT; END; SET insert_id = 1; END": "changes the connection",
		"CREATE TEMPORARY TABLE t (a INT)":                               "only SELECT",
		"SAVEPOINT a":                                                    "only SELECT",
		"GET DIAGNOSTICS a = NUMBER":                                     "only SELECT",
		"DO GET_LOCK('a', 1)":                                            "named locks",
		"IF ROW_COUNT() THEN DO 1; END IF":                               "ROW_COUNT",
		"SELECT 1 INTO OUTFILE 'a'":                                      "INTO",
		"DELETE FROM _lockstep_markers":                                  "Lockstep's own",
	} {
		_, err := ParseProgram("CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW "+body, "")
		assert.ErrorContains(t, err, cause, body)
	}
}
