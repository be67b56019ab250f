// Package schema derives the JSON Schemas in its folder from the Go types, and tests them against the decoders.
package schema

import (
	"encoding/json/jsontext"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/jsonout"
)

type object = map[string]any

// dialect says how one kind of document spells Go types.
type dialect struct {
	title string
	root  reflect.Type
	tag   string
	// strict documents are people's: they refuse unknown fields, and null stands for a field left out.
	strict bool
	leaf   func(reflect.Type) object
	// rules has what the types do not say, by type and field.
	rules map[string]object
}

func (d dialect) generate(t *testing.T) []byte {
	schema := d.describe(t, d.root)
	schema["$schema"], schema["title"] = "https://json-schema.org/draft/2020-12/schema", d.title
	text, err := jsonout.Marshal(schema, jsontext.WithIndent("  "))
	require.NoError(t, err)
	return append(text, '\n')
}

func (d dialect) describe(t *testing.T, of reflect.Type) object {
	schema := d.leaf(of)
	switch kind := of.Kind(); {
	case schema != nil:
	case kind == reflect.Pointer:
		return d.describe(t, of.Elem())
	case kind == reflect.Struct:
		schema = d.describeFields(t, of)
	case kind == reflect.Map:
		schema = object{"type": "object", "additionalProperties": d.describe(t, of.Elem())}
	case kind == reflect.Slice:
		schema = object{"type": "array", "items": d.describe(t, of.Elem())}
	case kind == reflect.String && of.PkgPath() != "":
		schema = object{"type": "string", "enum": constants(t, of.Name())}
	case kind == reflect.String:
		schema = object{"type": "string"}
	case reflect.Zero(of).CanInt(), reflect.Zero(of).CanUint():
		schema = object{"type": "integer", "minimum": 0}
	default:
		t.Fatalf("docs/schema/generate_test.go has no rule for the type %s", of)
	}
	return schema
}

func (d dialect) describeFields(t *testing.T, of reflect.Type) object {
	properties, required := object{}, []string{}
	for field := range of.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get(d.tag), ",")
		schema := d.describe(t, field.Type)
		maps.Copy(schema, d.rules[of.Name()+"."+field.Name])
		if of == reflect.TypeFor[events.Publication]() && name == "data" { // any JSON, which Go keeps as text
			schema, options = object{}, "omitempty"
		}
		if options == "" {
			required = append(required, name)
		} else if d.strict && len(schema) > 0 {
			schema = object{"anyOf": []object{schema, {"type": "null"}}}
		}
		properties[name] = schema
	}
	return object{"type": "object", "properties": properties, "required": required, "additionalProperties": !d.strict}
}

// constants gives the values that package events declares for a string type.
func constants(t *testing.T, typeName string) (values []jsontext.Value) {
	paths, err := filepath.Glob("../../events/*.go")
	require.NoError(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
				name, _ := spec.Type.(*ast.Ident)
				if value, ok := spec.Values[0].(*ast.BasicLit); ok && name != nil && name.Name == typeName {
					values = append(values, jsontext.Value(value.Value))
				}
			}
		}
	}
	require.NotEmpty(t, values, typeName)
	return values
}

func only(name string, value object) object {
	return object{"type": "object", "properties": object{name: value}, "required": []string{name}, "additionalProperties": false}
}

// jsonLeaf knows the types that write their own JSON. A value may have more forms than those of a cell.
func jsonLeaf(more ...object) func(reflect.Type) object {
	return func(of reflect.Type) object {
		switch of {
		case reflect.TypeFor[time.Time]():
			return object{"type": "string", "format": "date-time"}
		case reflect.TypeFor[events.Value]():
			return object{"anyOf": append([]object{
				{"type": []string{"null", "boolean", "number", "string"}},
				only("base64", object{"type": "string", "pattern": "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"}),
			}, more...)}
		}
		return nil
	}
}

// yamlLeaf allows for ${NAME} in place of any value, and for one item in place of a list.
func yamlLeaf(of reflect.Type) object {
	orText := func(kind, pattern string) object {
		return object{"type": []string{kind, "string"}, "pattern": `\$\{|^(` + pattern + `)$`}
	}
	switch kind := of.Kind(); {
	case of == reflect.TypeFor[time.Duration]():
		return object{"type": "string", "pattern": `\$\{|^([0-9.]+([nuµm]?s|m|h))+$`}
	case kind == reflect.Int64:
		return orText("integer", `[0-9.,]+ ?[A-Za-z]{0,3}`)
	case kind == reflect.Int:
		return orText("integer", "[0-9]+")
	case kind == reflect.Bool:
		return orText("boolean", "true|false|yes|no|on|off")
	case kind == reflect.String:
		return object{"type": []string{"string", "number", "boolean"}}
	case kind == reflect.Slice && of.Elem().Kind() == reflect.String:
		return object{"type": []string{"array", "string"}, "items": object{"type": "string"}}
	}
	return nil
}

var dialects = map[string]dialect{
	"config.json": {title: "Lockstep config", root: reflect.TypeFor[config.Config](), tag: "yaml", strict: true, leaf: yamlLeaf},
	"intent.json": {
		title: "Lockstep intent", root: reflect.TypeFor[events.Intent](), tag: "json", strict: true,
		leaf: jsonLeaf(only("insert_id", object{"type": "integer", "minimum": 0})),
		rules: map[string]object{
			"Intent.ID": {
				"pattern": "^[A-Za-z0-9_:-]+$", "maxLength": events.MaxIDLength,
				"description": "Needed over NATS. The Go client and lockstep submit make one if there is none.",
			},
			"Intent.Statements":   {"minItems": 1, "maxItems": events.MaxStatements},
			"Intent.Publish":      {"maxItems": events.MaxPublications},
			"Statement.Shard":     {"minLength": 1},
			"Statement.SQL":       {"pattern": `\S`},
			"Publication.Subject": {"pattern": `^[^\s.$][^\s.]*(\.[^\s.]+)*$`, "not": object{"pattern": `(^|\.)[*>](\.|$)|^_(INBOX|R_)\.`}},
		},
	},
	"outcome.json": {
		title: "Lockstep outcome", root: reflect.TypeFor[events.Outcome](), tag: "json", leaf: jsonLeaf(),
		rules: map[string]object{
			"Result.LastInsertID": {"type": []string{"integer", "string"}, "pattern": "^[0-9]+$", "description": "A string beyond 2^53."},
		},
	},
}
