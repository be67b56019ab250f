package catalog

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lockstep/lockstep/participant/fuse"
)

func TestPlainCollationsTellKeyLettersApart(t *testing.T) {
	letters := strings.Split(fuse.KeyLetters, "")
	s := newShard(t, true, "CREATE TABLE l (c VARCHAR(1)); INSERT INTO l VALUES (''), ('"+strings.Join(letters, "'), ('")+"')")
	name := "collation_name"
	if s.server.MariaDB() {
		name = "full_collation_name"
	}
	var checked int
	for _, row := range s.run("SELECT " + name + ", character_set_name FROM information_schema.collation_character_set_applicability")[0] {
		if collation := row[0].Text; plainCollation.MatchString(collation) {
			checked++
			distinct := s.run(fmt.Sprintf("SELECT COUNT(DISTINCT CONVERT(CONCAT(a.c, b.c) USING %s) COLLATE %s) FROM l a, l b", row[1].Text, collation))
			assert.Equal(t, strconv.Itoa(1+len(letters)*(1+len(letters))), distinct[0][0][0].Text, collation)
		}
	}
	assert.Greater(t, checked, 10)
}
