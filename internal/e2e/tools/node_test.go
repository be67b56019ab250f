//go:build tools

package tools

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSequelize(t *testing.T) {
	modules := npm(t, "sequelize", "sequelize@6.37.8", "sequelize-cli@6.6.5", mysql2)
	sequelize := filepath.Join(modules, ".bin/sequelize")
	onDatabases(t, func(t *testing.T, db database) {
		a := newNodeApp(t, db, "sequelize", modules)
		lifecycle{
			create:     a.step(sequelize, "db:migrate", "--to", "1-create.js"),
			alter:      a.step(sequelize, "db:migrate"),
			work:       a.step("node", "work.mjs"),
			undoAlter:  a.step(sequelize, "db:migrate:undo"),
			undoCreate: a.step(sequelize, "db:migrate:undo:all"),
		}.check(t, db)
	})
}

func TestTypeORM(t *testing.T) {
	modules := npm(t, "typeorm", "typeorm@1.1.4", mysql2)
	typeorm := filepath.Join(modules, ".bin/typeorm")
	onDatabases(t, func(t *testing.T, db database) {
		a := newNodeApp(t, db, "typeorm", modules)
		release := func(number string) func() string {
			return func() string {
				a.env = append(a.env, "RELEASE="+number)
				return a.run(typeorm, "migration:run", "--dataSource", "source.mjs")
			}
		}
		revert := a.step(typeorm, "migration:revert", "--dataSource", "source.mjs")
		lifecycle{
			create: release("1"),
			alter:  release("2"),
			work: func() string {
				require.Contains(t, a.run(typeorm, "schema:log", "--dataSource", "source.mjs"), "schema is up to date")
				return a.run("node", "work.mjs")
			},
			undoAlter:  revert,
			undoCreate: revert,
		}.check(t, db)
	})
}

func TestDrizzle(t *testing.T) {
	modules := npm(t, "drizzle", "drizzle-orm@0.45.4", "drizzle-kit@0.31.11", mysql2)
	kit := filepath.Join(modules, ".bin/drizzle-kit")
	onDatabases(t, func(t *testing.T, db database) {
		a := newNodeApp(t, db, "drizzle", modules)
		a.env = append(a.env, "NODE_OPTIONS=--import=./show-errors.mjs")
		release := func(schema string) func() string {
			return func() string {
				a.run(kit, "generate", "--dialect", "mysql", "--schema", schema)
				return a.run(kit, "migrate")
			}
		}
		lifecycle{create: release("schema1.mjs"), alter: release("schema2.mjs"), work: a.step("node", "work.mjs")}.check(t, db)
		require.Regexp(t, `2\s+tables fetched`, a.run(kit, "pull"))
	})
}
