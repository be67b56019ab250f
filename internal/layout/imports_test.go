// Package layout tests which part of the project may depend on which.
package layout

import (
	"go/ast"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	root   = "../.."
	wiring = "internal/node"
)

// mayImport lists the other top folders that each may use, directly or through
// internal. cmd and testenv may use all, and they alone may use the wiring.
var mayImport = map[string][]string{
	".":           {"events"},
	"events":      {},
	"projector":   {"events"},
	"coordinator": {"events", "projector"},
	"participant": {"events", "projector"},
	"binlogcheck": {"events"},
	"examples":    {".", "events", "testenv"},
}

var (
	mySQLLibraries = []string{"github.com/go-sql-driver", "github.com/go-mysql-org"}
	notInClient    = append([]string{"github.com/nats-io/nats-server", "github.com/pingcap"}, mySQLLibraries...)
	notInProtocol  = append([]string{"net", "os", "database", "github.com/nats-io"}, mySQLLibraries...)
	timeUnits      = []string{"Nanosecond", "Microsecond", "Millisecond", "Second", "Minute", "Hour"}
	clockReaders   = []string{"Now", "Since", "Until"}

	topLevel = []string{
		"binlogcheck", "cmd", "coordinator", "docs", "events", "examples", "internal", "participant", "projector", "testenv",
		"*.go", "go.mod", "go.sum", "README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "Taskfile.yml",
	}
)

func TestImportTable(t *testing.T) {
	assert.Empty(t, load(t, os.DirFS(root)).forbiddenImports())
}

func TestProtocolsArePure(t *testing.T) {
	assert.Empty(t, load(t, os.DirFS(root)).impurities())
}

func TestFixedTimesAreInOnePlace(t *testing.T) {
	// These have users' defaults, tools for tests, or times that they read from a server or write for people.
	exempt := []string{"internal/timing", "internal/config", "cmd", "testenv", "examples", "internal/e2e", "projector/internal/logtest"}
	converters := map[string]int{"internal/binlog": 2, "projector/status": 5}
	for dir, files := range load(t, os.DirFS(root)) {
		var units []string
		for _, file := range files {
			units = append(units, timeUses(file, timeUnits)...)
		}
		if !within(dir, exempt...) {
			assert.Len(t, units, converters[dir], "%s has a time of its own; take it from internal/timing", dir)
		}
	}
}

func TestClientIsLight(t *testing.T) {
	load(t, os.DirFS(root)) // Reading the code tells go test when its cached result is stale.
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", module)
	list.Stderr = os.Stderr
	out, err := list.Output()
	require.NoError(t, err)
	for dependency := range strings.FieldsSeq(string(out)) {
		assert.False(t, within(dependency, notInClient...), "the client compiles in %s", dependency)
	}
}

func TestTopLevel(t *testing.T) {
	ignored, err := os.ReadFile(path.Join(root, ".gitignore"))
	require.NoError(t, err)
	allowed := slices.Concat(topLevel, strings.Fields(string(ignored)))
	entries, err := os.ReadDir(root)
	require.NoError(t, err)
	for _, entry := range entries {
		known := slices.ContainsFunc(allowed, func(pattern string) bool {
			matched, _ := path.Match(strings.Trim(pattern, "/"), entry.Name())
			return matched
		})
		assert.True(t, known || hidden(entry.Name()), "%s does not belong at the top level", entry.Name())
	}
}

func TestRulesCatchViolations(t *testing.T) {
	importing := func(dir string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte(`package p; import _ "` + path.Join(module, dir) + `"`)}
	}
	code := load(t, fstest.MapFS{
		"client.go":                 importing("projector"),
		"binlogcheck/report/a.go":   importing("internal/a"),
		"binlogcheck/a_test.go":     importing("testenv"),
		"coordinator/a.go":          importing("internal/a"),
		"internal/a/a.go":           importing("internal/b"),
		"internal/b/b.go":           importing("projector"),
		"internal/c/c.go":           importing(wiring),
		"cmd/lockstep/main.go":      importing(wiring),
		"projector/fold.go":         {Data: []byte(`package projector; import "net/http"`)},
		"projector/console/a.go":    {Data: []byte(`package console; import "net/http"`)},
		"participant/protocol/a.go": {Data: []byte(`package protocol; import clock "time"; var _ = clock.Now()`)},
	})
	assert.ElementsMatch(t, []string{
		". -> projector",
		"binlogcheck/report -> internal/a -> internal/b -> projector",
		"internal/c -> internal/node",
	}, code.forbiddenImports())
	assert.ElementsMatch(t, []string{"projector imports net/http", "participant/protocol uses time.Now"}, code.impurities())
}

func (s source) forbiddenImports() (chains []string) {
	for dir := range s {
		if !within(dir, "cmd", "testenv", wiring) {
			chains = append(chains, s.forbiddenFrom([]string{dir}, map[string]bool{})...)
		}
	}
	return chains
}

// forbiddenFrom extends a chain of imports through internal, and returns those
// that end where its first package may not go.
func (s source) forbiddenFrom(chain []string, seen map[string]bool) (chains []string) {
	from := topFolder(chain[0])
	for _, dir := range s.localImports(chain[len(chain)-1]) {
		if seen[dir] {
			continue
		}
		seen[dir] = true
		longer, to := append(slices.Clone(chain), dir), topFolder(dir)
		switch {
		case within(dir, wiring), to != "internal" && from != "internal" && to != from && !slices.Contains(mayImport[from], to):
			chains = append(chains, strings.Join(longer, " -> "))
		case to == "internal":
			chains = append(chains, s.forbiddenFrom(longer, seen)...)
		}
	}
	return chains
}

func (s source) impurities() (found []string) {
	for dir, files := range s {
		if dir != "projector" && files[0].Name.Name != "protocol" {
			continue
		}
		for _, imported := range s.imports(dir) {
			if within(imported, notInProtocol...) {
				found = append(found, dir+" imports "+imported)
			}
		}
		for _, file := range files {
			for _, name := range timeUses(file, clockReaders) {
				found = append(found, dir+" uses time."+name)
			}
		}
	}
	return found
}

func timeUses(file *ast.File, wanted []string) (names []string) {
	local := "time"
	for _, spec := range file.Imports {
		if importPath(spec) == "time" && spec.Name != nil {
			local = spec.Name.Name
		}
	}
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok && slices.Contains(wanted, selector.Sel.Name) {
			if pkg, ok := selector.X.(*ast.Ident); ok && pkg.Name == local {
				names = append(names, selector.Sel.Name)
			}
		}
	}
	return names
}
