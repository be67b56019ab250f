package child_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lockstep/lockstep/testenv/child"
)

func TestPublishes(t *testing.T) {
	match := child.Publishes("x.log.", func(payload []byte) bool { return string(payload) == "a\r\nb" })
	for request, want := range map[string]bool{
		"PUB x.log.vote 4\r\na\r\nb\r\n":                                     true,
		"PING\r\nPUB x.log.vote 1\r\nz\r\nPUB x.log.group r 4\r\na\r\nb\r\n": true,
		"PUB x.beat 4\r\na\r\nb\r\n":                                         false,
		"PUB x.log.vote 1\r\na\r\nb\r\n":                                     false,
		"PUB x.log.vote 4\r\na\r":                                            false,
		"PUB x.log.vo":                                                       false,
	} {
		assert.Equal(t, want, match([]byte(request)), "%q", request)
	}
}
