package admit

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParsingStaysUnderAMemoryCap(t *testing.T) {
	for _, c := range []struct {
		head, piece string
		most        int
	}{
		{"SELECT 1 FROM t GROUP BY a", ",a", MaxTokens/2 - 10},
		{"SELECT 1", " UNION SELECT a", MaxTokens/3 - 10},
		{"INSERT INTO t VALUES (?)", ",(?)", 65_535},
		{"INSERT INTO t SELECT 1", ",?", MaxTokens/2 - 10},
	} {
		bytes, err := allocated(c.head + strings.Repeat(c.piece, c.most))
		assert.NoError(t, err, c.head)
		assert.Less(t, bytes, uint64(80<<20), c.head)

		bytes, err = allocated(fill(c.head, c.piece, ""))
		assert.ErrorIs(t, err, ErrTooLarge, c.head)
		assert.Less(t, bytes, uint64(64<<20), c.head)
	}
}
