package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/lockstep/lockstep"

// source is the non-test code by folder, whatever its build tags. The root is ".".
type source map[string][]*ast.File

func load(t *testing.T, tree fs.FS) source {
	t.Helper()
	code := source{}
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == "testdata" || hidden(entry.Name())):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
		code[path.Dir(name)] = append(code[path.Dir(name)], file)
		return err
	}))
	require.NotEmpty(t, code)
	return code
}

func hidden(name string) bool { return strings.HasPrefix(name, ".") }

func importPath(spec *ast.ImportSpec) string { return strings.Trim(spec.Path.Value, "\"`") }

func (s source) imports(dir string) (paths []string) {
	for _, file := range s[dir] {
		for _, spec := range file.Imports {
			paths = append(paths, importPath(spec))
		}
	}
	return paths
}

// localImports returns the folders of this module that dir imports.
func (s source) localImports(dir string) (dirs []string) {
	for _, imported := range s.imports(dir) {
		if within(imported, module) {
			dirs = append(dirs, path.Join(".", strings.TrimPrefix(imported, module)))
		}
	}
	return dirs
}

// within reports whether name is one of the roots, or lies below one.
func within(name string, roots ...string) bool {
	for _, root := range roots {
		if name == root || strings.HasPrefix(name, root+"/") {
			return true
		}
	}
	return false
}

func topFolder(dir string) string {
	top, _, _ := strings.Cut(dir, "/")
	return top
}
