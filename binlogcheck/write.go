package binlogcheck

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"encoding/json/jsontext"
	"encoding/json/v2"
)

// maxNamed bounds the ids that the text names for one violation.
const maxNamed = 20

// String describes the violation on several lines.
func (v Violation) String() string {
	lines := []string{fmt.Sprintf("%s: %s", v.Kind, v.Message)}
	if ids := v.Transactions; len(ids) > maxNamed {
		lines = append(lines, fmt.Sprintf("transactions: %s and %d more", strings.Join(ids[:maxNamed], ", "), len(ids)-maxNamed))
	} else if len(ids) > 0 {
		lines = append(lines, "transactions: "+strings.Join(ids, ", "))
	}
	if v.Binlog != "" {
		lines = append(lines, fmt.Sprintf("shard %s, at %s", v.Shard, v.Binlog))
	}
	return strings.Join(append(lines, v.Rows...), "\n    ")
}

// Summary gives the verdict in one line.
func (r *Report) Summary() string {
	switch r.Verdict {
	case Fail:
		return fmt.Sprintf("FAIL: %s", plural(r.Total(), "violation"))
	case Pass:
		return fmt.Sprintf("PASS: the shards match the log (%s)", plural(r.Log.Committed, "committed transaction"))
	case Partial:
		return "PARTIAL PASS: no violation in the range that could be checked; see the limits"
	}
	return "INCONCLUSIVE: there was too little to check; see the limits"
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// WriteText writes the report for people. The last line is the Summary.
func (r *Report) WriteText(w io.Writer) error {
	var b strings.Builder
	r.writeCoverage(&b)
	for _, v := range r.Violations {
		fmt.Fprintf(&b, "\n%s\n", v)
	}
	if unlisted := r.Total() - len(r.Violations); unlisted > 0 {
		fmt.Fprintf(&b, "\nand %d more of these kinds\n", unlisted)
	}
	_, err := fmt.Fprintf(w, "%s\n%s\n", &b, r.Summary())
	return err
}

func (r *Report) writeCoverage(b *strings.Builder) {
	log := r.Log
	fmt.Fprintf(b, "log: messages %d to %d, read in %.1f s\n", log.FirstMessage, log.LastMessage, r.Seconds)
	fmt.Fprintf(b, "    transactions: %d committed, %d aborted; groups: %d committed, %d aborted, %d undecided\n",
		log.Committed, log.Aborted, log.CommittedGroups, log.AbortedGroups, log.UndecidedGroups)
	for _, s := range r.Shards {
		fmt.Fprintf(b, "shard %s (%s): %s to %s\n", s.Name, s.Server, s.From, s.To)
		fmt.Fprintf(b, "    %s (%d with XA), %d undone, %d in flight; %s; %s compared; %s\n", plural(s.Groups, "group"), s.XAGroups,
			s.Undone, s.InFlight, plural(s.RowChanges, "row change"), plural(s.LiveRows, "live row"), plural(s.OutsideWrites, "outside write"))
		if s.SoleWriter && !s.DirectCommits && s.OutsideWrites > 0 {
			fmt.Fprintf(b, "    WARNING: the shard is sole_writer, yet it has writes that did not go through the log, the first at %s. "+
				"A replay after a crash is exact only if nobody else writes.\n", s.FirstOutsideWrite)
		}
	}
	if h := r.History; h != nil {
		fmt.Fprintf(b, "history: %s, %s\n", plural(h.Answers, "answer"), plural(h.Changes, "expected change"))
	}
	for _, limit := range r.Limits {
		fmt.Fprintf(b, "limit: %s\n", limit)
	}
}

// WriteJSON writes the report as one line of JSON.
func (r *Report) WriteJSON(w io.Writer) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true)), r, json.Deterministic(true))
}

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the report as JUnit XML: a test for each kind of
// violation, and one for the coverage, which is an error if inconclusive.
func (r *Report) WriteJUnit(w io.Writer) error {
	const class = "binlogcheck"
	var coverage strings.Builder
	r.writeCoverage(&coverage)
	suite := junitSuite{Name: class, Time: fmt.Sprintf("%.3f", r.Seconds)}
	suite.Cases = []junitCase{{Class: class, Name: "coverage", Output: coverage.String()}}
	if r.Verdict == Inconclusive {
		suite.Errors++
		suite.Cases[0].Error = &junitProblem{r.Summary(), strings.Join(r.Limits, "\n")}
	}
	for _, kind := range kinds {
		if r.Verdict == Inconclusive || r.History == nil && (kind == WrongAnswer || kind == WrongRow) {
			continue
		}
		test := junitCase{Class: class, Name: "no " + string(kind)}
		if n := r.Counts[kind]; n > 0 {
			suite.Failures++
			test.Failure = &junitProblem{Message: plural(n, "violation")}
			for _, v := range r.of(kind) {
				test.Failure.Text += v.String() + "\n"
			}
		}
		suite.Cases = append(suite.Cases, test)
	}
	suite.Tests = len(suite.Cases)
	data, err := xml.MarshalIndent(suite, "  ", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s<testsuites>\n%s\n</testsuites>\n", xml.Header, data)
	}
	return err
}
