package config

import (
	"bytes"
	"os"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	testify "github.com/stretchr/testify/require"
)

func TestEveryKeyIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	testify.NoError(t, err)
	var check func(key string, of reflect.Type)
	check = func(key string, of reflect.Type) {
		switch of.Kind() {
		case reflect.Map:
			check(key+".NAME", of.Elem())
		case reflect.Struct:
			for i, name := range keysOf(of) {
				check(key+"."+name, of.Field(i).Type)
			}
		default:
			assert.True(t, bytes.Contains(page, []byte("`"+key[1:]+"`")), "docs/configuration.md lacks %s", key[1:])
		}
	}
	check("", reflect.TypeFor[Config]())
}
