package sqlrewrite

import (
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/db"
)

// maxFetched is how many values one query is asked for, well within what servers allow a select list.
const maxFetched = 500

// Fetch is a statement whose values are carried into a write without loss. It is planned like any other.
type Fetch struct {
	// The statement is before, the columns, and after. with and from make a query in which the columns have their types.
	before, after string
	with, from    string
	columns       []fetched
	dialect       Dialect
	carried       byVariant[*Carried]
}

type fetched struct {
	expr string
	// target is the column that it goes into, if that is known.
	target *catalog.Column
	// asKey asks for it as Dialect.KeyText.
	asKey bool
	// digits, if set, is fetched in place of a decimal. See storedDigits.
	digits string
}

// Carried is a Fetch whose types are known.
type Carried struct {
	// Shape has the markers of the statement that it serves.
	Shape  string
	Format db.Format
	// Types has nil for each column of Dialect.KeyText.
	Types []*db.Type
}

func (p *planner) newFetch(with, from, after string, columns []fetched) *Fetch {
	return &Fetch{before: with + "SELECT ", after: from + after, with: with, from: from, columns: columns, dialect: p.Dialect}
}

// Carried finds the types, with inspect the first time for each variant.
func (f *Fetch) Carried(variant uint64, inspect func(*Template) ([]*db.Type, error)) (*Carried, error) {
	if known := f.carried.load(variant); known != nil {
		return known, nil
	}
	typed := slices.DeleteFunc(slices.Clone(f.columns), func(c fetched) bool { return c.asKey })
	types, err := f.inspect(typed, inspect)
	if err != nil {
		return nil, err
	}
	c, exprs := &Carried{Types: make([]*db.Type, len(f.columns))}, make([]string, len(f.columns))
	formats := make([]bool, len(f.columns))
	for i, column := range f.columns {
		if column.asKey {
			exprs[i] = f.dialect.KeyText(column.expr, column.target)
			continue
		}
		t := types[0]
		if c.Types[i], formats[i], exprs[i] = t, t.Binary, typed[0].expr; t.Exact != nil {
			exprs[i] = t.Exact("(" + exprs[i] + ")")
		}
		types, typed = types[1:], typed[1:]
	}
	if c.Shape = f.before + named(exprs, "riffle_v", 0) + f.after; f.dialect.Traits().MixedFormats {
		c.Format.Columns = formats
	}
	f.carried.store(variant, c)
	return c, nil
}

// inspect finds the columns' types, and wraps those that could not be carried as they are.
func (f *Fetch) inspect(columns []fetched, inspect func(*Template) ([]*db.Type, error)) (types []*db.Type, err error) {
	exprs := make([]string, len(columns))
	for round, changed := 0, len(columns) > 0; changed; round++ {
		for i := range columns {
			exprs[i] = columns[i].expr
		}
		if types, err = inspect(NewTemplate(f.with+"SELECT "+named(exprs, "c", 0)+f.from+" LIMIT 0", f.dialect.Traits())); err != nil || round > 0 {
			break
		}
		changed = false
		for i := range columns {
			if columns[i].digits != "" && types[i].Number == db.Decimal {
				columns[i].expr = columns[i].digits
			} else {
				columns[i].expr = f.dialect.Carry(exprs[i], types[i], columns[i].target)
			}
			changed = changed || columns[i].expr != exprs[i]
		}
	}
	return types, err
}

// load turns an Exact cell into a parameter. A type's Load may keep the bytes.
func load(t *db.Type, cell []byte) db.Value {
	if cell != nil && t.Save != nil {
		cell = t.Save([]byte{}, cell)
	}
	return t.Load(cell)
}

// Freeze takes the one row of the next of Write.Frozen. The row must stay unchanged.
func (v *Values) Freeze(c *Carried, row db.Row) {
	for i, t := range c.Types {
		v.frozen = append(v.frozen, t.Restore(v.Supply(load(t, row[i]))))
	}
}

// freeze has an expression evaluated beforehand, and gives what stands for it. Only a volatile one is evaluated for each use.
func (w *writing) freeze(expr string, target *catalog.Column, volatile bool) string {
	return w.freezeValue(fetched{expr: expr, target: target}, volatile)
}

func (w *writing) freezeValue(value fetched, volatile bool) string {
	key := value.expr
	if value.target != nil {
		key += " " + value.target.Name
	}
	at, known := w.timeless[key]
	if !known {
		if at, w.frozen = len(w.frozen), append(w.frozen, value); !volatile {
			w.timeless[key] = at
		}
	}
	return marker(frozenMarker, at)
}

func (w *writing) planFrozen() {
	for columns := range slices.Chunk(w.frozen, maxFetched) {
		w.out.Frozen = append(w.out.Frozen, w.newFetch(w.withText(w.query), "", w.everyRow(), columns))
	}
}
