package sqlrewrite

import (
	"strconv"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// RowWrite is a write whose rows are placed one by one: an INSERT, or a change to rows whose keys were fetched.
type RowWrite struct {
	Target *Target
	// Source gives the rows. If it is nil, the text has Count of them.
	Source *Fetch
	Count  int
	// Idle is the statement for when the Source has no rows.
	Idle *Template
	// Wider does the same with more of the new values worked out by its Source, for when this one cannot be carried. It may be nil.
	Wider *RowWrite
	// Existing says that the rows are already in the table, so that there is nothing to generate.
	Existing bool
	// LocksSource says that the Source must lock what it reads, or its rows could change before they are written.
	LocksSource bool
	// OneShardOnly says why it must be refused if its rows lie on several shards. It is nil if it need not be.
	OneShardOnly error
	// GivenIDsOnly says why it must be refused if an id is generated for it. It is nil if it need not be.
	GivenIDsOnly error
	// Beside is where the rest of the statement runs, which must then be on that shard too.
	Beside Place

	// Converts says that the shards get some key as a constant, or may get no row, so only the client's own text shows whether its types suit the columns.
	Converts bool
	// Counted says that a client may work out its generated ids from the first, or from their order.
	Counted bool
	// Conflicts says that a row which meets another is no error; Ignores, that such a row is dropped.
	Conflicts, Ignores bool
	// UpsertsNull says that the rows are a query's, and that its upsert may assign NULL to a NOT NULL column.
	UpsertsNull bool
	// Returns says that it has RETURNING; Skips, that some rows may return nothing.
	Returns, Skips bool

	// ForwardKeys are the foreign keys by which a row may refer to a later one of the same request.
	ForwardKeys []string

	// ownRecalls are its calls that one database would evaluate after it has generated an id.
	ownRecalls []recall
	// given has each row's values for the target's Columns. With a Source, it has one row, as rows does.
	given []givenCell
	// with is the WITH that their expressions may read.
	with, everyRow string

	// The text is head, some rows with a separator between them, and tail.
	text       *Template
	head, tail []piece
	rows       [][]piece
	separator  string
	// laterTail is the tail of an upsert that fails at a row which was written under NewRows.Mark, or nil.
	laterTail []piece
	// keyColumns is how many of the Source's first columns tell Existing rows apart.
	keyColumns int
	// hasChecksum says that the next one is a Checksum.
	hasChecksum bool
	// newValues is how many of its last columns go into the head, which is filled from a statement's first row.
	newValues int
	// maxRows bounds the rows of one statement, unless it is 0.
	maxRows int
	// binds says that every literal is sent as a parameter, so that the shard can keep the statement prepared.
	binds bool
}

type givenCell struct {
	kind    givenKind
	operand Operand
	text    string
	// column is its place in the Source.
	column int
}

type givenKind uint8

const (
	wantedCell givenKind = iota
	nullCell
	constantCell
	computedCell
	fetchedCell
)

// valuesWord ends the head of an INSERT, each of whose rows is in brackets.
const valuesWord = " VALUES "

// What one statement may hold. The first two leave room for the largest row.
const (
	batchArgs  = sqltext.MaxParams - 8192
	batchBytes = 2 << 20
	// wholeBytes takes its place where rows may refer to later ones.
	wholeBytes = 512 << 20
	// maxBoundRows is the most rows for which a statement is worth keeping prepared.
	maxBoundRows = 32
)

func (w *writing) setText(rows *RowWrite, head string, texts []string, tail string) {
	pieces := func(text string) []piece {
		list := NewTemplate(text, w.traits).pieces
		for i := range list {
			list[i].bind = rows.binds
		}
		return list
	}
	rows.text, rows.head, rows.tail = NewTemplate("", w.traits), pieces(head), pieces(tail)
	for _, text := range texts {
		rows.rows = append(rows.rows, pieces(text))
	}
}

// MeetsRowsOnce reports whether it is an error for two of its rows to conflict with the same one.
func (w *RowWrite) MeetsRowsOnce() bool { return w.laterTail != nil }

// Identity gives the part of a fetched row that no other of the table's rows has, if the rows are Existing.
func (w *RowWrite) Identity(row db.Row) db.Row { return row[:w.keyColumns] }

// Read fills the cells of rows. It appends to unknown, for Evaluation, those that a shard must work out.
func (w *RowWrite) Read(rows *NewRows, v *Values, unknown []int) []int {
	for row := range rows.Len() {
		var source db.Row
		if w.Source != nil {
			source = rows.Fetched(row)
		}
		for i, column := range w.Target.Columns {
			switch given, cell := w.givenAt(row, i), rows.Cell(row, i); given.kind {
			case wantedCell:
				cell.State = Wanted
			case nullCell:
				cell.Kind = db.Null
			case fetchedCell:
				*cell = Cell{column.ReadKeyText(source[given.column]), Evaluated}
			case constantCell:
				cell.Scalar = v.Portable(v.Scalar(given.operand))
				if ref := given.operand.ref; cell.Kind == db.Unknown && column.Class == catalog.Text && ref.Kind == sqltext.Param && ref.Index < len(v.Args) {
					if text := v.Dialect.AssignedText(v.Args[ref.Index], v.Mode); text != nil {
						*cell = Cell{db.Scalar{Kind: db.Text, Bytes: text}, Evaluated}
					}
				}
				if cell.Kind != db.Unknown && (cell.Kind != db.Integer || column.Class == catalog.Integer) && cell.Kind != db.Boolean &&
					(cell.Kind != db.UUID || column.Class == catalog.UUID) {
					break
				}
				fallthrough
			default:
				unknown = append(unknown, row*rows.width+i)
			}
		}
	}
	return unknown
}

func (w *RowWrite) givenAt(row, column int) *givenCell {
	if w.Source != nil {
		row = 0
	}
	return &w.given[row*len(w.Target.Columns)+column]
}

// Evaluation is the shape of a query with one row, which has the values of the first count of these cells.
func (w *RowWrite) Evaluation(v *Values, cells []int) (shape string, count int) {
	exprs, width := make([]string, min(len(cells), maxFetched)), len(w.Target.Columns)
	for i := range exprs {
		exprs[i] = v.Dialect.KeyText("("+w.givenAt(cells[i]/width, cells[i]%width).text+")", w.Target.Columns[cells[i]%width].Column)
	}
	return w.with + "SELECT " + named(exprs, "riffle_v", 0) + w.everyRow, len(exprs)
}

// Evaluated takes the row of an Evaluation.
func (w *RowWrite) Evaluated(rows *NewRows, cells []int, values db.Row) {
	for i, value := range values {
		rows.cells[cells[i]] = Cell{w.Target.Columns[cells[i]%rows.width].ReadKeyText(value), Evaluated}
	}
}

// Render writes the statement for as many of the picked rows as it can hold, and returns how many that is.
func (w *RowWrite) Render(q *db.Query, v *Values, rows *NewRows, picked []int) (count int, err error) {
	supplied, most := len(v.Supplied), batchBytes
	if w.ForwardKeys != nil {
		most = wholeBytes
	}
	w.text.open(q, v)
	size := w.fill(q, v, w.head, rows, picked[0])
	for _, row := range picked {
		if count > 0 {
			if len(q.Args) > batchArgs && (w.Source != nil || len(v.frozen) > 0) || w.Source != nil && size+len(v.text) > most || count == w.maxRows ||
				!w.takeSameValues(rows, picked[0], row) {
				break
			}
			v.text = append(v.text, w.separator...)
		}
		size += w.fillRow(q, v, rows, row)
		count++
	}
	v.Supplied = v.Supplied[:supplied]
	return count, w.finish(q, v, rows)
}

// RenderAsQuery writes an INSERT that selects one of its rows.
func (w *RowWrite) RenderAsQuery(q *db.Query, v *Values, rows *NewRows, row int) error {
	supplied := len(v.Supplied)
	w.text.open(q, v)
	w.fill(q, v, w.head, rows, row)
	v.text = append(v.text[:len(v.text)-len(valuesWord)], " SELECT"...)
	bracket := len(v.text)
	w.fillRow(q, v, rows, row)
	v.text[bracket] = ' '
	v.text, v.Supplied = append(v.text[:len(v.text)-len(")")], " FROM DUAL"...), v.Supplied[:supplied]
	return w.finish(q, v, rows)
}

func (w *RowWrite) finish(q *db.Query, v *Values, rows *NewRows) error {
	tail := w.tail
	if rows.Mark != 0 {
		tail, v.Numbers[RowLimit] = w.laterTail, rows.Mark
	}
	for _, p := range tail {
		w.text.fill(q, v, p)
	}
	return w.text.finish(q, v)
}

func (w *RowWrite) fillRow(q *db.Query, v *Values, rows *NewRows, row int) (size int) {
	if w.Source != nil {
		return w.fill(q, v, w.rows[0], rows, row)
	}
	return w.fill(q, v, w.rows[row], rows, row)
}

// fill writes pieces with a row's values, and returns the size of the fetched ones that it binds.
func (w *RowWrite) fill(q *db.Query, v *Values, pieces []piece, rows *NewRows, row int) (size int) {
	var source db.Row
	if w.Source != nil {
		source = rows.Fetched(row)
	}
	for _, p := range pieces {
		switch at := p.ref.Index; p.ref.Kind {
		case cellMarker:
			v.text = append(v.text, p.text...)
			w.fillCell(q, v, rows, row, at)
		case fetchedMarker:
			carried := rows.Carried.Types[at]
			w.fillText(q, v, p.text+carried.Restore(v.Supply(load(carried, source[at]))))
			size += 2 * len(source[at])
		default:
			w.text.fill(q, v, p)
		}
	}
	return size
}

func (w *RowWrite) fillText(q *db.Query, v *Values, shape string) {
	for text, ref := range sqltext.Pieces(shape) {
		w.text.fill(q, v, piece{text: text, ref: ref, bind: w.binds})
	}
}

func (w *RowWrite) fillCell(q *db.Query, v *Values, rows *NewRows, row, column int) {
	switch cell := rows.Cell(row, column); {
	case cell.State == Given:
		w.fillText(q, v, w.givenAt(row, column).text)
	case cell.State == Wanted:
		v.text = append(v.text, "DEFAULT"...)
	case cell.Kind == db.Null:
		v.text = append(v.text, "NULL"...)
	case cell.Kind != db.Integer:
		v.text = append(v.text, v.Dialect.KeyLiteral(cell.Bytes, w.Target.Columns[column].Column)...)
	case w.binds || rows.Len() <= maxBoundRows && (len(v.Args) > 0 || q.Format.Binary) && len(v.Args) < batchArgs:
		start := len(rows.digits)
		rows.digits = strconv.AppendInt(rows.digits, cell.Int, 10)
		q.Args = append(q.Args, v.Dialect.Literal(sqltext.Int64, rows.digits[start:]))
		w.text.placeholder(v, len(q.Args))
	default:
		v.text = strconv.AppendInt(v.text, cell.Int, 10)
	}
}
