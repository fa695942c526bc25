package sqlrewrite

import (
	"slices"
	"strconv"
	"sync/atomic"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// The kinds of marker that only plans hold.
const (
	// boundMarker is one of Values.Bounds.
	boundMarker = sqltext.Session + 1 + iota
	// inputMarker is an input's rows, as a derived table without its alias. Its index is the input's, as in those below.
	inputMarker
	// filterMarker is an input's optional conditions, or TRUE.
	filterMarker
	// combineMarker is a partial aggregate, combined. Its index also holds the aggregate's number.
	combineMarker
	// valuesMarker is the values of one column, to follow IN. Its index also holds the listing's number.
	valuesMarker
	// consoleMarker is one of Values.Console.
	consoleMarker
	// frozenMarker is a value of Write.Frozen.
	frozenMarker
	// cellMarker is a new row's value for one of Target.Columns.
	cellMarker
	// fetchedMarker is a column of the row that a write has fetched.
	fetchedMarker
)

// Template is SQL with markers in it, ready to be filled. It is safe for concurrent use.
type Template struct {
	pieces      []piece
	numbered    bool
	steady      bool // see db.Query
	hasKeyLists bool
	afresh      bool // see Plan
	shuns       db.Shortcuts
	// recent are the texts last rendered. One that comes again is worth keeping prepared, and needs no new string.
	recent [4]atomic.Pointer[string]
	turn   atomic.Uint32
}

type piece struct {
	text string
	ref  sqltext.Ref
	bind bool // the literal is sent as a parameter
	// against is the column, if any, that it is compared with. Its value must then suit that.
	against *catalog.Column
	key     *keyColumn // set in a key list
}

// A writer makes templates. It is all that a plan keeps of its planner.
type writer struct {
	traits   db.Traits
	bindable bindable
	keyLists keyLists
	afresh   bool
	shuns    db.Shortcuts
	// inputsShun is added to shuns in a text that reads an input.
	inputsShun db.Shortcuts
	// sealsValues: see derivedTable.
	sealsValues bool
	// infersParams: see Quirks.
	infersParams bool
}

func (p *planner) writer() writer {
	return writer{p.traits, p.bindable, p.keyLists, p.afresh, p.shuns, p.inputsShun, p.quirks.PushingGarblesLists, p.quirks.InfersParams}
}

func (w writer) template(text string) *Template {
	t := &Template{numbered: w.traits.NumberedParams, steady: w.bindable != nil, afresh: w.afresh, shuns: w.shuns}
	for before, ref := range sqltext.Pieces(text) {
		p := piece{text: before, ref: ref, key: w.keyLists[ref]}
		if ref.IsLiteral() {
			p.against, p.bind = w.bindable[ref.Index]
		}
		t.steady = t.steady && ref.Kind != sqltext.Param && ref.Kind != sqltext.Supplied && ref.Kind <= boundMarker
		t.pieces = append(t.pieces, p)
	}
	readsInput := slices.ContainsFunc(t.pieces, func(p piece) bool { return p.ref.Kind == inputMarker })
	if readsInput {
		t.shuns |= w.inputsShun
	}
	// The rows of an input come from all shards, so no key may be kept from them.
	t.hasKeyLists = !readsInput && slices.ContainsFunc(t.pieces, func(p piece) bool { return p.key != nil })
	return t
}

// NewTemplate makes a template that writes all literals into the text.
func NewTemplate(text string, traits db.Traits) *Template {
	return writer{traits: traits}.template(text)
}

// Placeholders writes the template with its literals in it and its parameters in their own places, to be described.
func (t *Template) Placeholders(literals []sqltext.Literal) string {
	var text []byte
	for _, p := range t.pieces {
		switch text = append(text, p.text...); {
		case p.ref.IsLiteral():
			text = append(text, literals[p.ref.Index].Text...)
		case p.ref.Kind == consoleMarker:
			text = append(text, "'0'"...) // JSON, a number and a boolean alike
		case p.ref.Kind == sqltext.Session:
			text = append(text, '0')
		case p.ref.Kind == sqltext.Param && t.numbered:
			text = strconv.AppendInt(append(text, '$'), int64(p.ref.Index+1), 10)
		case p.ref.Kind == sqltext.Param:
			text = append(text, '?')
		}
	}
	return string(text)
}

// Render sets q's SQL, Args, Keep, Steady, Bound and Shuns. It reuses the array of q.Args.
func (t *Template) Render(q *db.Query, v *Values) error {
	t.open(q, v)
	for _, piece := range t.pieces {
		t.fill(q, v, piece)
	}
	return t.finish(q, v)
}

func (t *Template) open(q *db.Query, v *Values) {
	v.text, q.Args, q.Steady, q.Bound, q.Shuns = v.text[:0], q.Args[:0], t.steady, false, t.shuns
	v.places = append(v.places[:0], make([]int, len(v.Args))...)
}

func (t *Template) finish(q *db.Query, v *Values) error {
	if len(q.Args) > sqltext.MaxParams {
		return sqlerr.New(sqlerr.PastLimit, "the statement for the shards would have more than %d parameters", sqltext.MaxParams).
			WithHint("send it in parts")
	}
	for i := range t.recent {
		if text := t.recent[i].Load(); text != nil && *text == string(v.text) {
			q.SQL, q.Keep = *text, !t.afresh
			return nil
		}
	}
	text := string(v.text)
	if q.SQL, q.Keep = text, false; len(text) <= 4*maxKept {
		t.recent[t.turn.Add(1)%uint32(len(t.recent))].Store(&text)
	}
	return nil
}

func (t *Template) fill(q *db.Query, v *Values, p piece) {
	v.text = append(v.text, p.text...)
	switch index := p.ref.Index; p.ref.Kind {
	case sqltext.End:
	case sqltext.Param:
		if !t.numbered || v.places[index] == 0 {
			q.Args, q.Bound = append(q.Args, v.Args[index]), true
			v.places[index] = len(q.Args)
		}
		t.placeholder(v, v.places[index])
	case sqltext.Supplied:
		q.Args = append(q.Args, v.Supplied[index])
		t.placeholder(v, len(q.Args))
	case consoleMarker:
		q.Args = append(q.Args, v.Console[index])
		t.placeholder(v, len(q.Args))
	case boundMarker:
		q.Args = append(q.Args, v.Bounds[index])
		t.placeholder(v, len(q.Args))
	case sqltext.Session:
		v.text = strconv.AppendInt(v.text, v.Numbers[index], 10)
	case inputMarker, filterMarker, combineMarker, valuesMarker, frozenMarker:
		for text, ref := range sqltext.Pieces(v.expand(p.ref)) {
			t.fill(q, v, piece{text: text, ref: ref})
		}
	default:
		if p.bind {
			if value, known := v.value(Operand{ref: p.ref}); known && (p.against == nil || v.Dialect.Binds(value, p.against)) {
				q.Args = append(q.Args, value)
				t.placeholder(v, len(q.Args))
				return
			}
		}
		v.text = append(v.text, v.Literals[index].Text...)
	}
}

func (t *Template) placeholder(v *Values, number int) {
	if t.numbered {
		// The space keeps it apart from a word before it, as in BETWEEN'a'.
		v.text = strconv.AppendInt(append(v.text, " $"...), int64(number), 10)
		v.text = append(v.text, ' ')
	} else {
		v.text = append(v.text, '?')
	}
}

func holdsMarker(text string, kind sqltext.Kind) bool {
	for _, ref := range sqltext.Pieces(text) {
		if ref.Kind == kind {
			return true
		}
	}
	return false
}

func marker(kind sqltext.Kind, index int) string {
	return sqltext.Ref{Kind: kind, Index: index}.String()
}
