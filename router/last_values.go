package router

import (
	"encoding/json"
	"slices"
	"strconv"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
	"riffle/sqlrewrite"
)

// lastValues are the ids that Riffle last generated for a session in place of each sequence, for currval and lastval.
type lastValues struct {
	bySequence []lastValue
	// latest is 0 if a shard may have drawn a value since.
	latest int64
}

type lastValue struct {
	sequence catalog.Name
	table    string
	value    int64
}

func init() {
	consoleFunctions[sqlrewrite.LastValue] = func(r *run, _ []db.Scalar) (string, error) {
		if r.runner.generated.latest == 0 {
			return "", nil
		}
		return strconv.FormatInt(r.runner.generated.latest, 10), nil
	}
	consoleFunctions[sqlrewrite.CurrentValue] = func(r *run, _ []db.Scalar) (string, error) {
		schemas := map[string]map[string]int64{}
		for _, last := range r.runner.generated.bySequence {
			if schemas[last.sequence.Schema] == nil {
				schemas[last.sequence.Schema] = map[string]int64{}
			}
			schemas[last.sequence.Schema][last.sequence.Name] = last.value
		}
		document, err := json.Marshal(schemas)
		return string(document), err
	}
}

// note takes the last id of each column from rows that have been placed.
func (l *lastValues) note(t *sqlrewrite.Target, rows *sqlrewrite.NewRows) {
	for i, column := range t.Columns {
		for row := rows.Len() - 1; row >= 0 && column.Sequence.Name != ""; row-- {
			if cell := rows.Cell(row, i); cell.State == sqlrewrite.Generated {
				l.bySequence = slices.DeleteFunc(l.bySequence, func(old lastValue) bool { return old.sequence == column.Sequence })
				l.bySequence, l.latest = append(l.bySequence, lastValue{column.Sequence, t.Table.Name.Name, cell.Int}), cell.Int
				break
			}
		}
	}
}

// yieldToShard forgets the values of which the shard is about to have later ones.
func (r *run) yieldToShard() {
	generated := &r.runner.generated
	if generated.latest = 0; r.Draws != sqlrewrite.DrawsByName || len(generated.bySequence) == 0 {
		return
	}
	var named []string
	for _, literal := range r.values.Literals {
		if text, isString := r.values.Mode.DecodeString(literal.Text); isString {
			named = append(named, sqltext.Mentions(text)...)
		}
	}
	for _, arg := range r.args {
		named = append(named, sqltext.Mentions(string(arg.Data))...)
	}
	named = append(named, sqltext.Mentions(r.statement.SQL)...)
	generated.bySequence = slices.DeleteFunc(generated.bySequence, func(last lastValue) bool {
		return slices.Contains(named, last.sequence.Name) || slices.Contains(named, "pg_get_serial_sequence") && slices.Contains(named, last.table)
	})
}
