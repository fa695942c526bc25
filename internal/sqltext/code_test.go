package sqltext

import (
	"slices"
	"strings"
	"testing"
)

func TestAddNewFields(t *testing.T) {
	for _, test := range []struct {
		body, want string
		backticks  bool
	}{
		{body: `BEGIN NEW.b := 1; IF NEW.c = 2 THEN NEW."A" = OLD.a; END IF; RETURN NEW; END`, want: "A b"},
		{body: `BEGIN SELECT x, y INTO STRICT NEW.a, NEW.b FROM t WHERE id = NEW.c; RETURN NEW; END`, want: "a b"},
		{body: `BEGIN INSERT INTO log VALUES (NEW.a); UPDATE t SET x = NEW.b WHERE NEW.c = y; RETURN NULL; END`},
		{body: `BEGIN NEW := tidy(NEW); RETURN NEW; END`, want: "*"},
		{body: `BEGIN RETURN tidy(NEW); END`, want: "*"},
		{body: `SET NEW.A = IF(NEW.c = 1, 2, 3), NEW.b = 4`, want: "a b", backticks: true},
		{body: `CALL tidy(NEW.a)`, want: "a", backticks: true},
		{body: `SET NEW.a = (SELECT x FROM t), NEW.b = 4`, want: "a b", backticks: true},
		{body: `DECLARE row ALIAS FOR NEW; BEGIN row.a := 1; RETURN NEW; END`, want: "*"},
		{body: `BEGIN "new".a := 1; FOR x, NEW.b IN SELECT NEW.c LOOP END LOOP; GET DIAGNOSTICS NEW.d = ROW_COUNT; END`, want: "a b d"},
		{body: `DECLARE c CURSOR FOR SELECT NEW.a FROM t FOR UPDATE; BEGIN RETURN NEW; END`},
		{body: `BEGIN RETURN CASE WHEN TG_OP = 'DELETE' THEN OLD ELSE coalesce(NEW, OLD) END; END`},
		{body: `BEGIN RETURN coalesce(r, NEW); END`, want: "*"},
		{body: `BEGIN RETURN CASE WHEN true THEN r ELSE NEW END; END`, want: "*"},
		{body: `BEGIN r.a := 1; RETURN r; END`, want: "*"},
		{body: `BEGIN OLD.a := 1; f.new.b = 2; RETURN OLD; END`, want: "a b"},
		{body: `CALL note(OLD.a)`, backticks: true},
		{body: `'unclosed`, want: "*"},
	} {
		if got := strings.Join(AddNewFields(nil, test.body, Mode{Backticks: test.backticks}), " "); got != test.want {
			t.Errorf("%s\n  got %q, want %q", test.body, got, test.want)
		}
	}
}

func FuzzCode(f *testing.F) {
	f.Add(`BEGIN NEW.id := 1; SELECT 2 INTO NEW."Total" FROM riffle.state; RETURN NEW; END`, false)
	f.Add("SET NEW.`a` = 1, NEW.b = (2 + 3)", true)
	f.Add(`"`, false)
	f.Fuzz(func(t *testing.T, body string, withBackticks bool) {
		mode := map[bool]Mode{true: backticks}[withBackticks]
		_ = CheckHeight(body, mode, 10)
		mentions, fields := Mentions(body), AddNewFields(nil, body, mode)
		if !slices.IsSorted(mentions) || !slices.IsSorted(fields) {
			t.Fatalf("%q and %q are not both sorted", mentions, fields)
		}
		if !NamesSchema(body+" riffle.state", "riffle") && !strings.Contains(body, ".") {
			t.Fatalf("%q hides the name that follows it", body)
		}
	})
}
