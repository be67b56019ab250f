package admit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's literals, without the rest of TiDB
)

// ErrTooLarge marks the refusal of a statement that is past a limit.
var ErrTooLarge = errors.New("the statement is too large")

var errVerb = errors.New("only SELECT, INSERT, UPDATE, DELETE and REPLACE are allowed")

// A syntax tree can be 200 times the size of its text, so long texts are parsed one at a time.
const longText = 64 << 10

var parsingLong sync.Mutex

// Parse admits one statement, or says why not. It is safe for concurrent use,
// and remembers recent texts.
func Parse(sql string) (*Statement, error) {
	if st := recent.get(sql); st != nil {
		return st, nil
	}
	if len(sql) > longText {
		parsingLong.Lock()
		defer parsingLong.Unlock()
	}
	ts, err := new(lexer).split(sql)
	if err != nil {
		return nil, err
	}
	for ts.at(len(ts) - 1).is(";") {
		ts = ts[:len(ts)-1]
	}
	st, err := analyze(ts)
	if err != nil {
		return nil, err
	}
	st.parts, st.Point = splitAtParams(ts), readPoint(st, ts)
	// The cache's key, the parts and the outline each hold the text, and a token may add a summary.
	st.Size = 1024 + 3*len(sql) + 16*len(ts) + 64*st.Params
	if st.Point != nil {
		st.Size += 2*len(sql) + 64*len(ts)
	}
	recent.put(sql, st)
	return st, nil
}

// analyze reads one statement.
func analyze(ts tokens) (*Statement, error) {
	st := new(Statement)
	if err := checkTokens(ts, &st.Spelling); err != nil {
		return nil, err
	}
	if err := cmp.Or(checkBudget(ts), checkChains(ts)); err != nil {
		return nil, err
	}
	o, err := newOutline(ts)
	if err != nil {
		return nil, err
	}
	root, err := parseTree(string(o.text))
	if err != nil {
		return nil, err
	}
	w := &walker{st: st, outline: o}
	if err := w.walk(root); err != nil {
		return nil, err
	}
	if st.Params > 0 {
		st.labels = readLabels(root, ts)
	}
	return st, nil
}

func checkTokens(ts tokens, spelling *Spelling) error {
	if len(ts) == 0 {
		return errors.New("the statement is empty")
	}
	if !ts[0].is("SELECT", "INSERT", "UPDATE", "DELETE", "REPLACE", "WITH", "(") {
		return fmt.Errorf("%w, not %.30q", errVerb, ts[0].text)
	}
	head := slices.IndexFunc(ts, func(t token) bool {
		return t.kind != tokenHint && !t.is("INSERT", "REPLACE", "LOW_PRIORITY", "HIGH_PRIORITY", "IGNORE")
	})
	for i, t := range ts {
		switch {
		case t.kind == tokenString:
			spelling.DoubleQuotes = spelling.DoubleQuotes || t.text[0] == '"'
			spelling.Backslash = spelling.Backslash || strings.Contains(t.text, `\`)
			spelling.EmptyString = spelling.EmptyString || len(t.text) == 2
		case t.is("|") && ts.at(i+1).is("|"):
			spelling.Pipes = true
		case t.is(";"):
			return errors.New("the text holds several statements; send each as its own")
		case t.is("?") && ts.at(i+1).kind == tokenString:
			return errors.New("a string after ? would be joined to the argument; put AS before an alias")
		case t.is("DELAYED"):
			return errors.New("DELAYED is not allowed, since it writes outside the transaction")
		case t.is("INTO") && i != head:
			return errors.New("SELECT … INTO is not allowed; the rows come back in the outcome")
		}
	}
	return nil
}

var errDeep = fmt.Errorf("%w: operators or joins nest more than %d deep", ErrTooLarge, MaxDepth)

// checkChains refuses a chain of operators that is plainly too deep,
// before the parser spends memory on it.
func checkChains(ts tokens) error {
	chains := []int{0} // one for each open parenthesis
	for i, t := range ts {
		top := len(chains) - 1
		switch {
		case t.is("("):
			chains = append(chains, 0)
		case t.is(")"):
			chains = chains[:max(top, 1)]
		case t.is(",", "AND", "OR", "WHEN", "SELECT", "JOIN"), t.is("|", "&") && t.text == ts.at(i+1).text:
			chains[top] = 0
		case t.is("+", "-", "*", "/", "%", "^", "|", "&", "~", "!", "=", "<", ">", "NOT", "IS", "DIV", "MOD", "COLLATE", "BINARY"):
			if chains[top]++; chains[top] > 3*MaxDepth { // an operator has up to three symbols
				return errDeep
			}
		}
	}
	return nil
}

var parsers = sync.Pool{New: func() any { return parser.New() }}

func parseTree(text string) (ast.StmtNode, error) {
	p := parsers.Get().(*parser.Parser)
	nodes, _, err := p.ParseSQL(text)
	if err != nil {
		if strings.Contains(err.Error(), "nesting depth exceeds") {
			return nil, fmt.Errorf("%w: a run of AND or OR has more than 10,000 terms; put parts in parentheses", ErrTooLarge)
		}
		if _, near, ok := strings.Cut(err.Error(), ` near "`); ok {
			near = near[:max(strings.LastIndexByte(near, '"'), 0)]
			return nil, fmt.Errorf("a syntax error, or syntax that Lockstep cannot read, near %.40q", near)
		}
		return nil, fmt.Errorf("a syntax error, or syntax that Lockstep cannot read: %.100s", err.Error())
	}
	if len(nodes) != 1 {
		return nil, errVerb
	}
	root := nodes[0]
	if len(text) < 4<<10 { // a pooled parser keeps its last tree alive
		parsers.Put(p)
	}
	return root, nil
}

// splitAtParams joins the tokens again, and cuts the text at each ? mark.
func splitAtParams(ts tokens) []string {
	var parts []string
	var part []byte
	for i, t := range ts {
		// An argument must not run into its neighbour, nor two minus signs become a comment.
		before := ts.at(i - 1)
		if i > 0 && (t.spaced || t.is("-") && before.is("-") ||
			t.is("?") && before.kind != tokenSymbol || before.is("?") && t.kind != tokenSymbol) {
			part = append(part, ' ')
		}
		if t.is("?") {
			parts, part = append(parts, string(part)), part[:0]
		} else {
			part = append(part, t.text...)
		}
	}
	return append(parts, string(part))
}
