package router

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/sqlrewrite"
)

// wantsDefault reports whether a row leaves a watched column to its default.
func (l *loading) wantsDefault(row, watched int) bool {
	return l.layout.Places[watched] < 0 || l.fieldsOf(row)[watched].State == db.DefaultField
}

// isEvaluated reports whether a row's value for a watched column is among the batch's defaults.
func (l *loading) isEvaluated(row, watched int) bool {
	column := l.layout.Watched[watched]
	return !column.Auto && column.Default != "" && l.wantsDefault(row, watched)
}

// evaluateDefaults has the first shard work out the defaults that place a row, or that each copy would get differently.
func (l *loading) evaluateDefaults() error {
	width := len(l.layout.Watched)
	for watched, column := range l.layout.Watched {
		l.picked = l.picked[:0]
		for row := 0; !column.Auto && column.Default != "" && row < len(l.rows); row++ {
			if l.wantsDefault(row, watched) {
				l.picked = append(l.picked, row)
			}
		}
		if len(l.picked) == 0 {
			continue
		}
		if err := l.join(false); err != nil {
			return err
		} else if _, err := l.endRound(); err != nil {
			return err
		} else if l.defaults == nil {
			l.defaults = make([][]byte, len(l.fields))
		}
		conn, err := l.use.Conn(0)
		if err != nil {
			return err
		}
		left, values := l.picked, []byte{}
		_, err = db.Each(conn.Start(l.splitter.Defaults(watched, len(left))), func(cells db.Row) error {
			if len(left) == 0 || !l.splitter.CanWrite(watched, cells[0]) {
				return refuseDefault(column)
			}
			at, start := left[0]*width+watched, len(values)
			if left, l.defaults[at] = left[1:], nil; cells[0] != nil {
				values = append(values, cells[0]...)
				l.defaults[at] = values[start:]
			}
			return nil
		})
		if err != nil {
			return err
		} else if len(left) > 0 {
			return refuseDefault(column)
		}
	}
	return nil
}

func refuseDefault(column *catalog.Column) error {
	return sqlerr.Refuse("cannot add the default of "+column.Name+" to the rows", "the file's format or encoding cannot hold it", "give the column a field in the file")
}

// placeBatch finds each row's slot, and generates the ids that are wanted.
func (l *loading) placeBatch() error {
	l.fresh.Reset(l.target, len(l.rows))
	for row := range l.rows {
		err := l.readRow(row)
		if err == nil {
			continue
		}
		if l.Lenient {
			return l.failAt(l.rows[row].line, err)
		} else if !l.Skips && row+1 < len(l.rows) { // the statement will fail here, if not earlier
			l.rows = l.rows[:row+1]
			return l.placeBatch()
		}
		l.rows[row].stray, l.fresh.Slots[row] = err, l.shardMap.Shards[l.txn.AnyShard()].Slots.At(0)
		for i, column := range l.target.Columns {
			if *l.fresh.Cell(row, i) = (sqlrewrite.Cell{}); column.Auto && l.wantsDefault(row, i) {
				l.fresh.Cell(row, i).State = sqlrewrite.Wanted
			}
		}
	}
	if _, err := l.generateIDs(l.target, func(column int) (bool, error) { return false, l.generateSpread(column) }); err != nil {
		return err
	}
	if l.runner.generated.note(l.target, &l.fresh); l.firstID == 0 {
		l.firstID, _ = l.generatedIDs(l.target)
	}
	return nil
}

// readRow fills a row's cells from its fields.
func (l *loading) readRow(row int) error {
	l.fresh.Slots[row] = noSlot
	for i, field := range l.fieldsOf(row) {
		switch column := l.layout.Watched[i]; {
		case l.isEvaluated(row, i):
			field.Value = l.defaults[row*len(l.layout.Watched)+i]
		case l.wantsDefault(row, i) && column.Auto:
			l.fresh.Cell(row, i).State = sqlrewrite.Wanted
			continue
		case l.wantsDefault(row, i):
			field.Value = nil
		case field.State == db.MissingField:
			return &unplaceable{error: sqlerr.Refuse("cannot load a row that has no field for "+l.target.Table.Name.Name+"."+column.Name,
				"the line is empty or ends early", "check the delimiter and the list of columns")}
		}
		if i >= len(l.target.Columns) {
			continue
		}
		cell := l.fresh.Cell(row, i)
		cell.Scalar = l.splitter.Scalar(i, field.Value)
		if err := l.readCell(l.target, row, i); err != nil {
			return l.explainValue(err, row, field.Value, cell.Kind)
		}
	}
	return nil
}

// explainValue names the usual reasons why a file's key cannot be read.
func (l *loading) explainValue(err error, row int, value []byte, kind db.ScalarKind) error {
	bad, isBadValue := errors.AsType[*unplaceable](err)
	if !isBadValue || bad.null {
		return err
	}
	refusal := sqlerr.From(bad.error)
	refusal.Message = fmt.Sprintf("cannot place a row by the value %.40q of %s.%s", value, l.target.Table.Name.Name, bad.column.Name)
	switch {
	case bytes.HasPrefix(value, []byte("\uFEFF")):
		refusal.Cause, refusal.Hint = "the file starts with a byte order mark", "save it without one"
	case len(bytes.TrimSpace(l.rows[row].data)) == 0:
		refusal.Cause, refusal.Hint = "the line is empty", "remove it"
	case bytes.HasSuffix(value, []byte("\r")):
		refusal.Cause, refusal.Hint = "the line ends in CRLF", `give '\r\n' as the lines' terminator`
	case bytes.EqualFold(bytes.Trim(value, `" `), []byte(bad.column.Name)):
		refusal.Cause, refusal.Hint = "the line is a header", "tell the statement to skip it"
	case bytes.ContainsAny(value, "\",;|\t"):
		refusal.Cause, refusal.Hint = "the file has another delimiter or quote than the statement", "name them in the statement"
	case kind == db.Unknown && bad.column.Class == catalog.Text:
		refusal.Cause, refusal.Hint = "a key outside ASCII must be UTF-8, in the file and in the column", "convert the file, and name its encoding in the statement"
	}
	return bad
}

// generateSpread generates ids that carry their rows' slots. Rows with no slot yet are dealt out evenly.
func (l *loading) generateSpread(column int) error {
	count := l.shardMap.Layout.SlotCount()
	step := count*618/1000 | 1 // so that neighbours land far apart, and every slot has its turn
	for row, slot := range l.fresh.Slots {
		cell := l.fresh.Cell(row, column)
		if cell.State != sqlrewrite.Wanted {
			continue
		}
		if slot == noSlot {
			l.nextRoot = (l.nextRoot + step) % count
			slot, l.fresh.Slots[row] = l.nextRoot, l.nextRoot
		}
		ids, _, err := l.drawInStep(l.use.Cancelled(), l.target, column, slot, 1)
		if err != nil {
			return err
		}
		*cell = sqlrewrite.Cell{Scalar: db.Scalar{Kind: db.Integer, Int: ids[0]}, State: sqlrewrite.Generated}
	}
	return nil
}

// explicitIDSize is about what explicitIDs holds for each value.
const explicitIDSize = 48

// sendSearchedBatch is sendBatch for rows with explicitIDs. Those need the connections, and so a round of their own.
func (l *loading) sendSearchedBatch() error {
	ids := l.newExplicitIDs(l.target)
	if l.whole {
		size := explicitIDSize * len(l.rows)
		if err := l.proxy.budget.Reserve(size); err != nil {
			return err
		}
		l.cleanups = append(l.cleanups, func() { l.proxy.budget.Release(size) })
		l.unsearched = cmp.Or(l.unsearched, ids)
		if err := l.sendBatch(); err != nil {
			return err
		}
		return l.explainRepeat(l.unsearched.add())
	}
	repeated := ids.add()
	if _, err := l.endRound(); err != nil {
		return err
	} else if err := ids.claim(); err != nil {
		return err
	} else if err := l.sendBatch(); err != nil {
		return err
	} else if _, err := l.endRound(); err != nil {
		return err
	} else if repeated != nil {
		return l.explainRepeat(repeated)
	}
	return l.explainRepeat(ids.search())
}

// explainRepeat adds the line to the error for a repeated id, if the batch has that.
func (l *loading) explainRepeat(err error) error {
	if err == nil || sqlerr.From(err).Raw != nil {
		return err
	}
	for row := len(l.rows) - 1; row >= 0; row-- {
		for i, column := range l.target.Columns {
			cell := l.fresh.Cell(row, i)
			if !isSearched(column, cell) ||
				repeatedValue(l.target, column, strconv.FormatInt(cell.Int, 10)).Error() != err.Error() {
				continue
			}
			if l.Skips {
				err = refuseFarConflict(l.target, err)
			}
			return atLine(l.rows[row].line, err)
		}
	}
	return err
}

// appendRow writes a row for its shard, with the values that Riffle has supplied.
func (l *loading) appendRow(dst []byte, row int) []byte {
	data, fields := l.rows[row].data, l.fieldsOf(row)
	dst, copied := l.splitter.AppendRowStart(dst, data)
	for _, watched := range l.added {
		value, _ := l.supplied(row, watched)
		dst = append(l.splitter.AppendField(dst, value), l.separator...)
	}
	for _, watched := range l.inFile {
		if value, isSupplied := l.supplied(row, watched); isSupplied {
			dst, copied = l.splitter.AppendField(append(dst, data[copied:fields[watched].Start]...), value), fields[watched].End
		}
	}
	return append(dst, data[copied:]...)
}

// supplied gives the value that Riffle has made for a row's watched column, if any. It is valid until the next call.
func (l *loading) supplied(row, watched int) (value []byte, isSupplied bool) {
	if l.isEvaluated(row, watched) {
		return l.defaults[row*len(l.layout.Watched)+watched], true
	}
	if watched >= len(l.target.Columns) || l.fresh.Cell(row, watched).State != sqlrewrite.Generated {
		return nil, false
	}
	l.digits = l.splitter.AppendInteger(l.digits[:0], watched, l.fresh.Cell(row, watched).Int)
	return l.digits, true
}
