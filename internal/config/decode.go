package config

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// keyLines maps each key of a file, such as shards.a.dsn, to its line.
//
// It fills the Config from the YAML tree itself, because variables must expand
// between parsing and typing, and the library's errors quote the values.
type keyLines map[string]int

// nearest is the line of the key, or else of the closest section around it.
func (lines keyLines) nearest(key string) int {
	for lines[key] == 0 && strings.Contains(key, ".") {
		key = key[:strings.LastIndex(key, ".")]
	}
	return lines[key]
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func (lines keyLines) decode(node *yaml.Node, key string, into reflect.Value) *Error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	switch kind := into.Kind(); {
	case isNull(node):
		return nil
	case kind == reflect.Struct, kind == reflect.Map:
		return lines.decodeSection(node, key, into)
	case kind == reflect.Slice:
		return lines.decodeList(node, key, into)
	case node.Kind != yaml.ScalarNode:
		return fault(key, "must be a single value; put it in quotes if it holds symbols")
	case node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!"):
		return fault(key, "put quotes around a value that starts with an exclamation mark")
	}
	if err := setScalar(into, node.Value); err != nil {
		return &Error{Line: node.Line, Key: key, Hint: err.Error()}
	}
	return nil
}

// decodeList takes a single value for a list of one.
func (lines keyLines) decodeList(node *yaml.Node, key string, into reflect.Value) *Error {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if bad := lines.decode(item, key, into.Index(i)); bad != nil {
			return bad
		}
	}
	return nil
}

func (lines keyLines) decodeSection(node *yaml.Node, section string, into reflect.Value) *Error {
	if node.Kind != yaml.MappingNode {
		return &Error{Line: node.Line, Key: section, Hint: "expected keys with values, written as key: value"}
	}
	nameLines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		name := pair[0]
		if name.Kind != yaml.ScalarNode || strings.Contains(name.Value, ":") {
			return &Error{Line: name.Line, Key: section, Hint: "expected a key, a colon, a space and a value"}
		}
		nameLines[name.Value] = name.Line
	}
	var members map[string]yaml.Node // the library resolves << and finds repeated keys
	if err := node.Decode(&members); err != nil {
		return syntaxError(err)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		value := members[name]
		if bad := lines.decodeMember(&value, section, name, cmp.Or(nameLines[name], value.Line), into); bad != nil {
			return bad
		}
	}
	return nil
}

func (lines keyLines) decodeMember(node *yaml.Node, section, name string, line int, into reflect.Value) *Error {
	key := strings.TrimPrefix(section+"."+name, ".")
	lines[key] = line
	if into.Kind() == reflect.Map {
		if into.IsNil() {
			into.Set(reflect.MakeMap(into.Type()))
		}
		entry := reflect.New(into.Type().Elem()).Elem()
		bad := lines.decode(node, key, entry)
		into.SetMapIndex(reflect.ValueOf(name), entry)
		return bad
	}
	known := keysOf(into.Type())
	if i := slices.Index(known, name); i >= 0 {
		return lines.decode(node, key, into.Field(i))
	}
	return &Error{Line: line, Key: section, Hint: unknownKeyHint(name, isNull(node), known)}
}

func keysOf(section reflect.Type) []string {
	keys := make([]string, section.NumField())
	for i := range keys {
		keys[i], _, _ = strings.Cut(section.Field(i).Tag.Get("yaml"), ",")
	}
	return keys
}

func unknownKeyHint(name string, bare bool, known []string) string {
	choices := "the keys here are " + strings.Join(known, ", ")
	if bare {
		// In {password: one,two} the key "two" is the end of a password.
		return "an unknown key with no value: put quotes around a value that holds a comma; " + choices
	}
	return `unknown key "` + name + `": ` + choices
}
