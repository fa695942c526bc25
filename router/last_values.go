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
	// unread are the sequences from which the first shard's connection has drawn, to be asked before it is given back.
	// endsUnread says that the last of them gave the latest value.
	unread     []lastValue
	endsUnread bool
	shard      shardDraws
	// deferred is what the triggers that may be waiting for the transaction's commit do.
	deferred []*catalog.SequenceUse
}

type lastValue struct {
	sequence catalog.Name
	table    string
	value    int64
	// fromShard says that a shard drew it, and so may draw the next one unseen.
	fromShard bool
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
				l.bySequence = withLast(l.bySequence, lastValue{sequence: column.Sequence, table: t.Table.Name.Name, value: cell.Int})
				l.latest, l.endsUnread, l.shard.doubted = cell.Int, false, false
				break
			}
		}
	}
}

func withLast(values []lastValue, last lastValue) []lastValue {
	return append(slices.DeleteFunc(values, func(old lastValue) bool { return old.sequence == last.sequence }), last)
}

// noteDraw follows an INSERT that has drawn from the sequence of its plan's Drawn.
func (r *run) noteDraw() {
	l, engine := &r.runner.generated, r.proxy.engine
	column := r.Drawn.Columns[slices.IndexFunc(r.Drawn.Columns, func(c catalog.Column) bool { return c.Auto })]
	l.unread, l.endsUnread = withLast(l.unread, lastValue{sequence: column.Sequence, table: r.Drawn.Name.Name, fromShard: true}), true
	r.txn.BeforeLeavingHome(func(conn db.Conn) {
		for i, last := range l.unread {
			var known bool
			if last.value, known = engine.LastDrawn(conn, last.sequence); !known {
				continue
			}
			if l.bySequence = withLast(l.bySequence, last); l.endsUnread && i == len(l.unread)-1 {
				l.latest = last.value
			}
		}
		l.unread = l.unread[:0]
	})
}

// forgetDraws comes before code that may draw from any of the shard's sequences.
func (l *lastValues) forgetDraws() {
	if slices.ContainsFunc(l.bySequence, func(last lastValue) bool { return last.fromShard && last.value == l.latest }) {
		l.latest = 0
	}
	l.bySequence, l.endsUnread = slices.DeleteFunc(l.bySequence, func(last lastValue) bool { return last.fromShard }), false
}

// surelyDraws reports whether the statement itself gives lastval a new value. setval does so only for the sequence last drawn from.
func (r *run) surelyDraws() bool {
	return r.Draws&sqlrewrite.DrawsByDefault != 0 || r.Draws&sqlrewrite.DrawsByName != 0 && r.Effects&catalog.SetsSequence == 0
}

// yieldToShard forgets the values of which the shard is about to have later ones.
func (r *run) yieldToShard() {
	generated := &r.runner.generated
	if r.Drawn != nil {
		generated.bySequence = slices.DeleteFunc(generated.bySequence, func(last lastValue) bool { return last.fromShard && last.table == r.Drawn.Name.Name })
	} else if r.Draws != sqlrewrite.DrawsByName {
		generated.forgetDraws()
	}
	if r.surelyDraws() {
		generated.latest, generated.endsUnread = 0, false
		generated.shard = shardDraws{byClient: true, recent: true, kept: true}
	} else if r.Draws != sqlrewrite.DrawsInCode {
		generated.doubtLatest()
		generated.endsUnread, generated.shard.byClient = false, true
	}
	if r.Draws&sqlrewrite.DrawsByName == 0 || len(generated.bySequence) == 0 {
		return
	}
	var named []string
	for _, literal := range r.values.Literals {
		if literal.Kind != sqltext.String {
			continue
		} else if text, decoded := r.values.Mode.DecodeString(literal.Text); decoded {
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
