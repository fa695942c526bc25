package testbed

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

// Every other test is only as good as Diff's eye for a difference.
func TestDiff(t *testing.T) {
	answer := func(change func(*Result)) Result {
		r := Result{Columns: []Column{{"n", "int4"}}, Rows: [][]string{{"1"}, {"1"}, {Null}}, Summary: "SELECT 3"}
		change(&r)
		return r
	}
	same := func(*Result) {}
	failing := func(state string) func(*Result) {
		return func(r *Result) { r.Err, r.State = errors.New("failed"), state }
	}
	for _, c := range []struct {
		name      string
		got, want func(*Result)
		expect    Expectation
		says      string // empty: no difference
	}{
		{"equal", same, same, Expectation{}, ""},
		{"order", func(r *Result) { slices.Reverse(r.Rows) }, same, Expectation{}, "row 1 differs"},
		{"any order", func(r *Result) { slices.Reverse(r.Rows) }, same, Expectation{Unordered: true}, ""},
		{"a lost duplicate", func(r *Result) { r.Rows = r.Rows[1:] }, same, Expectation{Unordered: true}, "got 2 rows, want 3"},
		{"empty for NULL", func(r *Result) { r.Rows[2][0] = "" }, same, Expectation{}, "row 3 differs"},
		{"type", func(r *Result) { r.Columns[0].Type = "int8" }, same, Expectation{}, "int8"},
		{"count", func(r *Result) { r.Summary = "SELECT 4" }, same, Expectation{}, "SELECT 4"},
		{"a refusal", failing("0A000"), same, Expectation{}, "got error"},
		{"another SQLSTATE", failing("0A000"), failing("22012"), Expectation{Fails: true}, "got error"},
		{"an unexpected failure of both", failing("42601"), failing("42601"), Expectation{}, "the case is wrong"},
		{"an unexpected success of both", same, same, Expectation{Fails: true}, "the case is wrong"},
	} {
		err := Diff(answer(c.got), answer(c.want), c.expect)
		if (err == nil) != (c.says == "") || (err != nil && !strings.Contains(err.Error(), c.says)) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.says)
		}
	}
}

func TestMarks(t *testing.T) {
	const sql = "SELECT '{1}', ?{'it''s }'}, '#{customer 0}', ?{NULL}"
	if got, want := Inline(sql), "SELECT '{1}', 'it''s }', '1', NULL"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	text, args := bind(Postgres, sql)
	if text != "SELECT '{1}', $1, '1', $2" || len(args) != 2 || args[0].unquoted() != "it's }" || !args[1].isNull() {
		t.Errorf("got %s with %q", text, args)
	}
}
