package db

// Type says how values of one SQL type and collation are ordered, and carried from shard to shard without loss.
//
// Its SQL functions wrap the text of an expression, which they may repeat but must not look into.
type Type struct {
	// Signature names the type and collation, the same on every shard, in every format and in every session.
	Signature string
	// Binary asks for the Sort and Exact columns in the binary format, on engines with the MixedFormats trait.
	Binary bool
	// Wire is the type of the Sort column, checked on every reply so that a changed schema cannot misorder rows.
	// 0 skips the check.
	Wire TypeID

	// Sort gives the column that Compare reads. nil means the expression itself.
	Sort func(expr string) string
	// Compare orders two Sort cells, neither NULL, exactly as the shard's ORDER BY does. It does not allocate.
	Compare func(a, b []byte) int
	// Rank stands in for a nil Compare. Its query returns a row for each cell, in the same order,
	// with that cell's dense rank as decimal text. With neither function the type cannot be merged.
	Rank func(cells [][]byte) *Query

	// Exact gives a column from which the value can be restored, whatever the session's settings.
	// nil means the expression itself. If Sort and Exact give the same text, one column serves both.
	Exact func(expr string) string
	// Save appends an Exact cell, not NULL, in a form that is the same for text and binary clients. nil copies it.
	Save func(dst, cell []byte) []byte
	// Load turns saved bytes into a parameter; nil bytes give NULL.
	Load func(saved []byte) Value
	// Restore turns the placeholder of a loaded parameter into an expression of this type and collation.
	Restore func(placeholder string) string
	// Assigns says that a column of this type takes a loaded parameter as it is, with no need of Restore.
	Assigns bool
	// AssignedText, if set, gives the text that a string column gets from a value, where that is not how it is shown.
	AssignedText func(expr string) string
	// Check, if set, fails for an Exact cell, not NULL, from which its value could not be restored.
	Check func(cell []byte) error
	// Peculiarity is set if Restore gives a plainer type, or one that some columns convert otherwise.
	Peculiarity Peculiarity
	// Doubts, if set, reports whether any of these Exact cells, none NULL, might act otherwise once restored in this session.
	// It may ask a shard whether a query finds a row.
	Doubts func(cells [][]byte, finds func(*Query) (bool, error)) (bool, error)
	// Inlines says that a UNION ALL of Restore expressions has this very type, so few rows need no staged table.
	Inlines bool
	// InlinesToCompare says that such a UNION ALL has a wider type, which only a comparison cannot tell from this one.
	InlinesToCompare bool
	// Rejected, if set, reports an Exact cell, not NULL, that the session would not take inside a statement. It can be staged.
	Rejected func(cell []byte) bool
	// Inline, if set, has the Load and Restore for those rows, whose collation must weigh in a comparison as the original's did.
	// On Postgres it gives them their domain, and serves staged rows too.
	Inline *Type
	// RestoreFirst, if set, takes the place of Restore in the first of those rows, and gives the others their type.
	RestoreFirst func(placeholder string) string
	// LosesDomain says that its values are of a domain, but are gathered as those of its base type.
	LosesDomain bool
	// Stranded says that no parameter can hold its values, so Load and Restore are of no use.
	Stranded bool

	// Condition writes `expr op value` so that it agrees with ORDER BY and can use an index; op is <, = or >.
	// nil means the plain comparison with Restore(placeholder).
	Condition func(expr, op, placeholder string) string
	// LoadBound, if set, takes the place of Load for the parameter of Condition.
	LoadBound func(saved []byte) Value
	// NullTest tells the values that ORDER BY takes for NULL, or the others. nil means IS NULL and IS NOT NULL.
	NullTest func(expr string, isNull bool) string
	// SortsWhole is set if a sort may look only at the start of a value, and how far depends on its plan.
	// It joins a WITH, which may be empty, and its SELECT into a query whose sorts look as far as Compare does.
	SortsWhole func(with, query string) string
	// Order is set if they would then look further. It gives what to sort by instead.
	Order func(expr string) string

	// Number is the kind of number that it is, if any: partial sums and averages are combined by it.
	Number Number
}

// Carries is Check for any cell and any type, even nil.
func (t *Type) Carries(cell []byte) error {
	if t == nil || t.Check == nil || cell == nil {
		return nil
	}
	return t.Check(cell)
}

// Peculiarity is an engine's name for a kind of type, as a user would know it.
type Peculiarity string

// Number classes the numeric types.
type Number uint8

// The kinds of number.
const (
	NotNumber    Number = iota
	SmallInteger        // up to 32 bits
	BigInteger
	Decimal
	SingleFloat
	DoubleFloat
)

// ScalarKind says what a decoded value is.
type ScalarKind uint8

// The kinds of scalar.
const (
	Unknown ScalarKind = iota // of a type that Riffle does not read
	Null
	Integer // of any numeric type, if whole and within int64
	Text    // typed or untyped, in the client's encoding
	UUID
	Boolean
)

// Scalar is a parameter as far as routing, limits and cursors need to read it.
type Scalar struct {
	Kind  ScalarKind
	Int   int64  // an Integer, or a Boolean as 0 or 1
	Bytes []byte // Text, or the 16 bytes of a UUID
}
