package sqlrewrite

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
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
	mode          sqltext.Mode
	carried       byVariant[*Carried]
}

type fetched struct {
	expr string
	use  Use
	// asKey asks for it as Dialect.KeyText of the use's target.
	asKey bool
	// digits, if set, is fetched in place of a decimal. See storedDigits.
	digits string
}

// Carriage is how a value is fetched for some Use.
type Carriage struct {
	// Expr is fetched in its place.
	Expr string
	// Exact and Check, if set, take the place of those of Expr's type.
	Exact string
	Check func(cell []byte) error
	// Around, if set, goes round the Restore of that type.
	Around func(restored string) string
	// Inlines says that the value's own Restore would serve too, unless its type Doubts it.
	Inlines bool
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
	return &Fetch{before: with + "SELECT ", after: from + after, with: with, from: from, columns: columns, dialect: p.Dialect, mode: p.mode}
}

// Carried finds the types, with inspect the first time for each variant.
func (f *Fetch) Carried(variant uint64, inspect func(*Template) ([]*db.Type, error)) (*Carried, error) {
	if known := f.carried.load(variant); known != nil {
		return known, nil
	}
	typed := slices.DeleteFunc(slices.Clone(f.columns), func(c fetched) bool { return c.asKey })
	carriages, types, err := f.inspect(typed, inspect)
	if err != nil {
		return nil, err
	}
	c, exprs := &Carried{Types: make([]*db.Type, len(f.columns))}, make([]string, len(f.columns))
	formats := make([]bool, len(f.columns))
	for i, column := range f.columns {
		if column.asKey {
			exprs[i] = f.dialect.KeyText(column.expr, column.use.Target)
			continue
		}
		exprs[i], c.Types[i] = carriages[0].column(*types[0])
		formats[i], types, carriages = types[0].Binary, types[1:], carriages[1:]
	}
	if c.Shape = f.before + named(exprs, "riffle_v", 0) + f.after; f.dialect.Traits().MixedFormats {
		c.Format.Columns = formats
	}
	f.carried.store(variant, c)
	return c, nil
}

// column gives the text to select, and the type of its cells.
func (c Carriage) column(t db.Type) (string, *db.Type) {
	if c.Check != nil {
		t.Check = c.Check
	}
	if restore := t.Restore; c.Around != nil {
		t.Restore = func(placeholder string) string { return c.Around(restore(placeholder)) }
	}
	switch {
	case c.Exact != "":
		return c.Exact, &t
	case t.Exact != nil:
		return t.Exact("(" + c.Expr + ")"), &t
	}
	return c.Expr, &t
}

// inspect finds how each column is carried, and the type that it then has.
func (f *Fetch) inspect(columns []fetched, inspect func(*Template) ([]*db.Type, error)) ([]Carriage, []*db.Type, error) {
	if len(columns) == 0 {
		return nil, nil, nil
	}
	exprs, carriages := make([]string, len(columns)), make([]Carriage, len(columns))
	inspectExprs := func() ([]*db.Type, error) {
		return inspect(NewTemplate(f.with+"SELECT "+named(exprs, "c", 0)+f.from+" LIMIT 0", f.dialect.Traits()))
	}
	for i, column := range columns {
		exprs[i] = column.expr
	}
	types, err := inspectExprs()
	if err != nil {
		return nil, nil, err
	}
	changed := false
	for i, column := range columns {
		if column.digits != "" && types[i].Number == db.Decimal {
			carriages[i].Expr = column.digits
		} else if carriages[i], err = column.use.Carry(f.dialect, column.expr, types[i], f.mode, inspect); err != nil {
			return nil, nil, err
		}
		exprs[i], changed = carriages[i].Expr, changed || carriages[i].Expr != column.expr
	}
	if changed {
		types, err = inspectExprs()
	}
	return carriages, types, err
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

func defaultOf(column *catalog.Column) fetched {
	return fetched{expr: column.Default, use: storedIn(column)}
}

// freezeDefault is freezeValue for a column's default.
func (w *writing) freezeDefault(column *catalog.Column, volatile bool) string {
	if w.pinsClock(defaultOf(column)) {
		return "DEFAULT"
	}
	return w.freezeValue(defaultOf(column), volatile)
}

// freezeValue has a value worked out beforehand, and gives what stands for it. Only a volatile one is evaluated for each use.
func (w *writing) freezeValue(value fetched, volatile bool) string {
	if w.pinsClock(value) {
		return value.expr
	}
	key := value.expr + " " + strconv.Itoa(int(value.use.Role))
	if value.use.Target != nil {
		key += " " + value.use.Target.Name
	}
	at, known := w.timeless[key]
	if !known {
		if at, w.frozen = len(w.frozen), append(w.frozen, value); !volatile && value.use.probe == nil {
			w.timeless[key] = at
		}
	}
	return marker(frozenMarker, at)
}

var clockCall = regexp.MustCompile(`(?i)^(now|current_timestamp|localtime|localtimestamp)\s*(\([^()]*\))?$`)

// pinsClock has the shards of a reference table tell one time by themselves, if value is that time for a TIMESTAMP column.
// It takes the instant from the clock, which a fetched local time may not give back.
func (w *writing) pinsClock(value fetched) bool {
	pins := w.traits.PinsClock && isReference(w.target) && value.use.Role == Stored &&
		strings.HasPrefix(value.use.Target.Type, "timestamp") && clockCall.MatchString(value.expr)
	if pins {
		w.copies().PinsClock = true
	}
	return pins
}

func (w *writing) planFrozen() {
	for columns := range slices.Chunk(w.frozen, maxFetched) {
		w.out.Frozen = append(w.out.Frozen, w.newFetch(w.withText(w.query), "", w.everyRow(), columns))
	}
}
