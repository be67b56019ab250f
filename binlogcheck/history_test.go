package binlogcheck_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/binlogcheck"
)

func answer(id, state string, changes ...string) string {
	return fmt.Sprintf(`{"id": %q, "state": %q, "changes": [%s]}`+"\n", id, state, strings.Join(changes, ","))
}

func update(account int, rest string) string {
	return fmt.Sprintf(`{"shard": "a", "table": "account", "kind": "update", "key": {"id": %d}%s}`, account, rest)
}

func TestHistory(t *testing.T) {
	r := newRig(t, bank)
	r.commit(transfer("t1", 1, 5), transfer("t2", 1, 7), intent("t3", "a", "INSERT INTO account VALUES (9, 9)", "b", "DELETE FROM account WHERE id = 4"))
	less5, less7 := update(1, `, "add": {"balance": -5}`), update(1, `, "add": {"balance": -7.0}, "values": {"BALANCE": "88"}`)

	for name, history := range map[string]string{
		"changes":                  answer("t1", "committed", less5) + answer("t2", "committed", less7),
		"a vague change gives way": answer("t1", "committed", update(1, "")) + answer("t2", "committed", less5),
		"resent":                   answer("t1", "pending", less5) + answer("t1", "committed", less5) + answer("t1", "committed", less5),
		"never run":                answer("x", "pending", less5) + answer("y", "rejected") + answer("z", "unknown") + `{"state": "rejected"}`,
		"results":                  `{"id": "t1", "state": "committed", "results": [{"rows_affected": 1}, {"rows_affected": 1}], "took": 3}`,
		"id reused":                `{"id": "t1", "state": "rejected", "error": {"code": "id_reused", "first_state": "committed"}}`,
		"BOM, CRLF, blank lines":   "\uFEFF" + strings.ReplaceAll(answer("t1", "committed")+"\n  \n"+answer("t2", "committed"), "\n", "\r\n"),
		"insert and delete": answer("t3", "committed", `{"shard": "a", "table": "account", "kind": "insert", "key": {"id": 9}}`,
			`{"shard": "b", "table": "account", "kind": "delete", "key": {"id": 4}, "values": {"balance": 100}}`),
	} {
		report := r.checkWith(r.history(history))
		r.Equal(binlogcheck.Pass, report.Verdict, "%s: %s", name, text(report))
	}
	r.Equal(&binlogcheck.HistoryCoverage{Answers: 2, Changes: 2},
		r.checkWith(r.history(answer("t1", "committed", less5)+answer("t2", "pending", less7))).History)

	for history, phrase := range map[string]string{
		answer("t1", "aborted"):  "in the log it is committed",
		answer("t1", "rejected"): "was rejected",
		answer("x", "committed"): "the log gives it no outcome",
		answer("x", "aborted"):   "the log gives it no outcome",
		`{"id": "t1", "state": "committed", "results": [{"rows_affected": 1}, {"rows_affected": 0}]}`: "other results",
		`{"id": "t1", "state": "rejected", "error": {"code": "id_reused", "first_state": "aborted"}}`: "is aborted",
	} {
		r.expectOnly(r.checkWith(r.history(history)), binlogcheck.WrongAnswer, "", phrase)
	}

	for history, phrase := range map[string]string{
		answer("t1", "committed", update(2, "")):                              "expected: update account (id=2)",
		answer("t1", "pending", update(1, `, "add": {"balance": -6}`)):        "the group updated account (id=1, balance=100) to (id=1, balance=95)",
		answer("t1", "committed", update(1, `, "values": {"nothing": 95}`)):   "nothing=95",
		answer("t1", "committed", update(1, `, "values": {"balance": null}`)): "balance=NULL",
		answer("t1", "committed", less5) + answer("t2", "committed", less5):   "transactions: t2",
	} {
		r.expectOnly(r.checkWith(r.history(history)), binlogcheck.WrongRow, "a", phrase)
	}

	for line, phrase := range map[string]string{
		`{"id": "t1", "state": "commit`: "unexpected EOF",
		`[]`:                            "array",
		answer("t1", "done"):            `state "done"`,
		answer("", "committed"):         "no id",
		answer("t1", "committed", update(1, `, "value": {}`)):              "unknown field",
		answer("t1", "committed", update(1, `, "add": {"n": 1e999999}`)):   "not a number",
		answer("t1", "committed", strings.Replace(less5, `"a"`, `"c"`, 1)): `no shard "c"`,
		strings.Repeat(" ", 17<<20):                                        "longer than 16 MiB",
	} {
		_, err := binlogcheck.Run(t.Context(), r.cfg, r.nc, r.history("\n"+line))
		r.ErrorContains(err, "history.jsonl, line 2: ")
		r.ErrorContains(err, phrase)
	}
}

func TestWrongRow(t *testing.T) {
	bothWays(t, func(r *rig) {
		g := r.decided(transfer("t", 2, 5))
		g.sql["a"] = []string{transfer("t", 3, 5).Statements[0].SQL}
		r.apply(g, "a", "b")
		report := r.checkWith(r.history(answer("t", "committed", update(2, `, "add": {"balance": -5}`))))
		r.expectOnly(report, binlogcheck.WrongRow, "a", "id=2, balance changed by -5", "(id=3, balance=95)")
	})
}
