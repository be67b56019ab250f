package gateway

import (
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/internal/sqltext"
)

// spelling is how a shard's server writes names. Until that has answered, the DSN's spelling stands in.
type spelling struct {
	schema, qualifier string
	nameCase          sqltext.NameCase
	naming            *strings.Replacer
}

// spell notes how the server writes the schema's name. One that ignores
// case answers in lower case, but may also repeat what it was sent.
func (sh *shard) spell(nameCase sqltext.NameCase) {
	schema := nameCase.Fold(sh.configured)
	var pairs []string
	for _, form := range []string{schema, sh.configured} {
		pairs = append(pairs,
			"'"+form+".", "'"+sh.name+".", " "+form+".", " "+sh.name+".", "database '"+form+"'", "database '"+sh.name+"'",
			sqltext.QuoteName(form)+".", sqltext.QuoteName(sh.name)+".", `"`+form+`".`, `"`+sh.name+`".`)
	}
	sh.spelling.Store(&spelling{schema, sqltext.QuoteName(schema) + ".", nameCase, strings.NewReplacer(pairs...)})
}

func (sh *shard) schema() string { return sh.spelling.Load().schema }

// qualifier is what stands for the shard's name and a dot.
func (sh *shard) qualifier() string { return sh.spelling.Load().qualifier }

func (sh *shard) nameCase() sqltext.NameCase { return sh.spelling.Load().nameCase }

func (sh *shard) isSchema(name string) bool { return sh.nameCase().Same(name, sh.schema()) }

// restoreName puts the shard's name back into a server's text.
func (sh *shard) restoreName(text string) string { return sh.spelling.Load().naming.Replace(text) }

// shardOf finds the shard that a database's name stands for: in any case, if that shard's server ignores it.
func (s *session) shardOf(database string) (*shard, error) {
	if sh := s.shards[database]; sh != nil {
		return sh, nil
	}
	if database == "" {
		return nil, errNoDatabase
	}
	for _, name := range s.names {
		if !strings.EqualFold(name, database) {
			continue
		}
		sh, err := s.spelledShard(name)
		if err != nil {
			return nil, err
		}
		if sh.nameCase().Same(name, database) {
			return sh, nil
		}
	}
	return nil, failure(mysql.ER_BAD_DB_ERROR, "Unknown database '%.64s'", database)
}

// spelledShard is shardOf for a caller that needs the server's own spelling.
func (s *session) spelledShard(database string) (*shard, error) {
	sh, err := s.shardOf(database)
	if err != nil {
		return nil, err
	}
	_, err = s.factsOf(s.ctx, sh)
	return sh, err
}
