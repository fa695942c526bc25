package db

import "riffle/internal/catalog"

// Transfer describes a stream of rows in bulk, as the protocol announces it.
type Transfer struct {
	Binary  bool
	Columns int
	File    string // the client's file, on engines that ask for one by name
}

// Loader streams a file into a statement on a shard. Call Wait or Abort once; until then the connection has no other use.
type Loader interface {
	Transfer() Transfer
	// Write sends more of the file. It reports false once the statement is known to have failed.
	Write(data []byte) bool
	// Finish marks the end of the file, and does not wait.
	Finish()
	// Wait follows Finish, and gives the statement's result.
	Wait() (Outcome, error)
	// Abort stops a statement whose file is incomplete. Outside a transaction, it keeps none of the rows.
	Abort()
}

// Layout is what a Splitter must know of a table and a session.
type Layout struct {
	Table *catalog.Table
	// Fields names the column of each field of the client's rows. Added are the columns that Riffle puts before them.
	Fields, Added []string
	// Watched are the columns whose values Riffle reads or supplies; Places has the field of each, or -1.
	Watched []*catalog.Column
	Places  []int

	Settings *Settings
	// Ask runs a query on a shard.
	Ask func(sql string, args ...string) ([][]string, error)
}

// RecordKind says what a stretch of a file is.
type RecordKind uint8

// The kinds of record.
const (
	// Incomplete asks for more of the file. At its end, it says that nothing is left.
	Incomplete RecordKind = iota
	RowRecord
	// Skipped is a header, or other bytes that hold no row.
	Skipped
	// EndMarker says that whatever follows is to be ignored.
	EndMarker
)

// Record is a stretch of a file.
type Record struct {
	Kind RecordKind
	Size int
	// Lines is how many lines a server counts for it; FirstLines, how many if nothing comes before it.
	Lines, FirstLines int
}

// FieldState says what a row has for a column.
type FieldState uint8

// The states.
const (
	MissingField FieldState = iota // the row ends before it
	GivenField
	DefaultField // it asks for the column's default
)

// Field is a row's part for one watched column.
type Field struct {
	State      FieldState
	Start, End int
	// Value is its content without quotes and escapes; nil is NULL.
	Value []byte
}

// Splitter finds the rows of one file exactly as a server would, and writes them again with some values of Riffle's.
type Splitter interface {
	Transfer() Transfer
	// SQL is the statement that reads what the Append methods write.
	SQL() string

	// Split reads the record at the start of data, and fills fields: one for each watched column. Values point into
	// data, or into memory that lasts until Forget. atEnd says that the file has no more. After an error it is not used.
	Split(data []byte, atEnd bool, fields []Field) (Record, error)
	Forget()
	// Scalar reads a watched column's value. It is Unknown if the column might come to hold other bytes.
	Scalar(watched int, value []byte) Scalar

	// AppendPreamble starts a shard's file, and says how many lines that takes.
	AppendPreamble(dst []byte) (out []byte, lines int)
	// AppendRowStart starts a row, and says how many bytes of the client's row that stands for.
	AppendRowStart(dst, row []byte) (out []byte, used int)
	// AppendField appends a value in the place of a Field. The value of an added column is followed by Separator.
	AppendField(dst, value []byte) []byte
	Separator() string
	// CanWrite reports whether AppendField can write a row of Defaults so that a server reads it back.
	CanWrite(watched int, value []byte) bool
	// AppendInteger appends n as a value of a watched column.
	AppendInteger(dst []byte, watched int, n int64) []byte
	// Defaults is a query whose rows each hold a new default value of a watched column.
	Defaults(watched, count int) *Query
}
