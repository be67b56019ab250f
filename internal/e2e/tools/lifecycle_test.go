package tools

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// lifecycle is the story that each tool tells in its own way. A step runs the tool and gives its output.
type lifecycle struct {
	// create is the first migration, which makes account (id, owner, balance) with a unique owner.
	create func() string
	// alter is the second, which adds account.note, and entry (id, account_id, amount) with a foreign key.
	alter func() string
	// work opens accounts of 100 for ann and bob, and moves 30 in a transaction that also writes two entries and a note.
	// A tool that can do so also rolls back a savepoint and a transaction, is refused a second ann, and checks its reads.
	work func() string
	// undoAlter and undoCreate are nil for a tool that cannot migrate down.
	undoAlter, undoCreate func() string
}

// check runs the steps, and looks at the server after each.
func (l lifecycle) check(t *testing.T, db database) {
	t.Helper()
	output := l.create()
	require.Equal(t, []string{"id", "owner", "balance"}, db.columns(t, "account"), output)

	output = l.alter()
	require.Equal(t, []string{"id", "owner", "balance", "note"}, db.columns(t, "account"), output)
	require.ElementsMatch(t, []string{"id", "account_id", "amount"}, db.columns(t, "entry"), output)

	output = l.work()
	accounts := db.rows(t, "SELECT owner, balance, note FROM account ORDER BY id")
	require.Equal(t, []string{"ann|70|it's paid 🎉", "bob|130|NULL"}, accounts, output)
	entries := db.rows(t, "SELECT owner, amount FROM entry JOIN account ON account.id = account_id ORDER BY amount")
	require.Equal(t, []string{"ann|-30", "bob|30"}, entries, output)

	if l.undoAlter == nil {
		return
	}
	output = l.undoAlter()
	require.Equal(t, []string{"1|ann|70", "2|bob|130"}, db.rows(t, "SELECT * FROM account ORDER BY id"), output)
	require.Empty(t, db.columns(t, "entry"), output)

	output = l.undoCreate()
	require.Empty(t, db.columns(t, "account"), output)
}
