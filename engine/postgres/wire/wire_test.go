package wire

import (
	"bytes"
	"testing"

	"riffle/internal/db"
)

func TestOutcomesSurvive(t *testing.T) {
	for _, tag := range []string{"INSERT 0 12", "SELECT 0", "CREATE TABLE", "COMMIT", "MOVE 3"} {
		message := AppendTexts(nil, CommandComplete, tag)
		if got := AppendOutcome(nil, ParseOutcome(message)); !bytes.Equal(got, message) {
			t.Errorf("%s became %q", tag, got)
		}
	}
}

// FuzzMessages checks that whatever parses as a row or as columns is written back with the same size.
func FuzzMessages(f *testing.F) {
	f.Add([]byte{0, 2, 0, 0, 0, 1, 'a', 0xFF, 0xFF, 0xFF, 0xFF})
	f.Add(AppendColumns(nil, []db.Column{{Name: "a", Type: 23}}, db.Format{})[HeaderSize:])
	f.Fuzz(func(t *testing.T, body []byte) {
		message, start := Begin(nil, DataRow)
		message = End(append(message, body...), start)
		_ = ParseError(message) // it must not panic
		if row, ok := ParseRow(nil, message); ok {
			if _, size := AppendRowHeader(nil, row); size != len(message) {
				t.Fatalf("a row of %d bytes became one of %d", len(message), size)
			}
		}
		if columns, ok := ParseColumns(message); ok && len(AppendColumns(nil, columns, db.Format{})) != len(message) {
			t.Fatalf("columns %+v changed in size", columns)
		}
	})
}
