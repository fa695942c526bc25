package sqltext

import (
	"slices"
	"strings"
	"testing"
)

func TestStoredCodeEndsWithItsBody(t *testing.T) {
	want := []string{
		"CREATE TABLE event (begin int)",
		"CREATE TRIGGER a BEFORE INSERT ON t FOR EACH ROW SET NEW.begin = 1",
		"CREATE DEFINER=a@b PROCEDURE p() l: BEGIN IF 1 THEN SELECT CASE WHEN 1 THEN end END FROM t; END IF; BEGIN END; WHILE 0 DO DO 1; END WHILE; END l",
		"BEGIN",
		"BEGIN NOT ATOMIC SELECT 1; END",
		"CREATE TRIGGER b BEFORE INSERT ON t FOR EACH ROW IF 1 THEN SET @a = 1; SET @b = 1; END IF",
	}
	var scanner Scanner
	var got []string
	for scanner.Reset(strings.Join(want, ";")); ; {
		st, err := scanner.Next(Mode{Backticks: true})
		if err != nil {
			t.Fatal(err)
		} else if st == nil {
			break
		}
		got = append(got, st.SQL)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q", got)
	}
}
