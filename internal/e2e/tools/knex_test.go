package tools

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const mysql2 = "mysql2@3.27.0"

func newNodeApp(t *testing.T, db database, folder, modules string) *app {
	a := newApp(t, db, folder)
	require.NoError(t, os.Symlink(modules, filepath.Join(a.dir, "node_modules")))
	return a
}

func TestKnex(t *testing.T) {
	modules := npm(t, "knex", "knex@3.3.0", mysql2)
	knex := filepath.Join(modules, ".bin/knex")
	onDatabases(t, func(t *testing.T, db database) {
		a := newNodeApp(t, db, "knex", modules)
		lifecycle{
			create:     a.step(knex, "migrate:up"),
			alter:      a.step(knex, "migrate:latest"),
			work:       a.step("node", "work.mjs"),
			undoAlter:  a.step(knex, "migrate:rollback"),
			undoCreate: a.step(knex, "migrate:down"),
		}.check(t, db)
	})
}
