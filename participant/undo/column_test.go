package undo

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDocumentsAreComparedByExactValue(t *testing.T) {
	parse := func(text string) any { return parseDocument([]byte(text)) }
	assert.Equal(t, parse(`{"a":[1.0,1e20,"x"]}`), parse(`{"a": [1, 100000000000000000000, "x"]}`))
	assert.NotEqual(t, parse(`{"a": [9007199254740993]}`), parse(`{"a": [9007199254740992]}`))
	assert.NotEqual(t, parse(`["1/1"]`), parse(`[1]`))
}
