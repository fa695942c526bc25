package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

// An assignment is one column of SET, with its value. That is nil if a subquery gives it with others.
type assignment struct {
	// written is the column as the statement knows it; base, the table's column that it is.
	written, base ref
	value         *ast.Expr
}

// assignedColumn finds the column on the left of an assignment.
func (w *writing) assignedColumn(e *ast.Expr) ref {
	switch e, _ = assignedName(e); {
	case len(e.Names) == 0:
		return ref{}
	case !w.traits.JoinedWrites:
		return ref{relation: w.block.relations[0], column: e.Names[0]}
	case w.isInsert():
		return ref{relation: w.block.relations[0], column: lastName(e)}
	}
	return w.refs[e]
}

// assignments lists what the statement sets in rows that exist.
func (w *writing) assignments() (list []assignment) {
	set := w.stmt.Set
	if w.isInsert() {
		if set = nil; w.stmt.Conflict != nil {
			set = w.stmt.Conflict.Set
		}
	}
	for _, a := range set {
		for i, column := range a.Columns {
			one := assignment{written: w.assignedColumn(column), value: a.Value}
			if row := a.Value.Bare(); row.Kind == ast.Row && len(row.Args) == len(a.Columns) {
				one.value = row.Args[i]
			} else if len(a.Columns) > 1 || w.text[a.Start] == '(' && row.Kind == ast.Subquery {
				one.value = nil
			}
			one.base, _ = w.throughDerived(one.written)
			list = append(list, one)
		}
	}
	return list
}

// guardedColumn finds the column that an assignment sets, if its value places the row or must be unique among generated ones.
func (w *writing) guardedColumn(a assignment) (column TargetColumn, guarded bool) {
	if a.base.tableColumn() == nil || a.value != nil && w.columnOf(a.value) == a.written {
		return column, false
	}
	target := NewTarget(w.Schema, a.base.relation.table)
	i := target.find(a.base.column)
	if i < 0 {
		return column, false
	}
	column = target.Columns[i]
	return column, column.Rule != shardmap.Reference || column.Searched || !target.IsSplit() || isDefault(a.value)
}

func refuseChange(table string, column TargetColumn) *sqlerr.Error {
	if column.Rule == shardmap.Reference {
		return sqlerr.Refuse("cannot change the generated column "+table+"."+column.Name,
			"its new value could repeat one that Riffle has generated, or will", "delete the rows and insert them with the new "+column.Name)
	}
	return sqlerr.Refuse("cannot change "+table+"."+column.Name+", which places the row",
		"the rows would stay on shards that no longer own them", "delete the rows and insert them with the new "+column.Name)
}

type keyConstant struct {
	column TargetColumn
	value  Operand
}

// KeepsSlots reports whether the statement as written is sure to leave each row in its slot.
func (c *Change) KeepsSlots(m *shardmap.Map, v *Values) bool {
	if c.Guarded == nil || c.keys == nil {
		return c.Guarded == nil
	}
	slots := c.need.Slots(m, v)
	for _, key := range c.keys {
		_, slot, ok := key.column.Stored(m, v.Portable(v.Scalar(key.value)))
		if !ok || len(slots) != 1 || slots[0] != (shardmap.Range{First: slot, Last: slot}) {
			return false
		}
	}
	return true
}

// guard makes each assignment to a key fail if it would change the key.
func (w *writing) guard(c *Change) edits {
	constants := len(w.targets) == 1
	for _, a := range w.assignments() {
		column, guarded := w.guardedColumn(a)
		if !guarded {
			continue
		}
		c.Moved = refuseChange(a.base.relation.table.Name.Name, column)
		if isDefault(a.value) || w.stmt.Ignore { // IGNORE would make the guard's error a warning
			w.reject(c.Moved)
			return nil
		}
		operand, constant := w.operand(a.value)
		w.eachReferrer(a.base.relation.table, func(_ *catalog.Table, key catalog.ForeignKey) {
			constant = constant && (!key.Rewrites || !slices.Contains(key.References, column.Name))
		})
		constants = constants && constant && operand.fits(column.Column) && !column.Auto
		c.keys = append(c.keys, keyConstant{column, operand})
	}
	if !constants {
		c.keys = nil
	}
	return w.guardsWithin(&context{})
}

// guardsWithin writes the guards round values that may have edits of their own.
func (w *writing) guardsWithin(c *context) (guards edits) {
	for _, a := range w.assignments() {
		column, guarded := w.guardedColumn(a)
		if !guarded || a.value == nil {
			continue
		}
		old, value := w.qualified(a.written), "("+w.render(a.value.Span, c.edits)+")"
		same := old + " = " + value
		if column.Class != catalog.UUID {
			same = w.Dialect.KeyText(old, column.Column) + " = " + w.Dialect.KeyText(value, column.Column)
		}
		if !column.NotNull {
			same += " OR " + old + " IS NULL AND " + w.Dialect.KeyText(value, column.Column) + " IS NULL"
		}
		c.edits = slices.DeleteFunc(c.edits, func(e edit) bool { return e.liesIn(a.value.Span) })
		guards.replace(a.value.Span, "CASE WHEN "+same+" THEN "+old+" ELSE (SELECT "+old+" UNION ALL SELECT "+old+") END")
	}
	return guards
}
