package db

// CellKind is what a column's text stands for in a file that is written from it.
type CellKind uint8

// The kinds of cell.
const (
	TextCell    CellKind = iota
	NumberCell           // perhaps NaN, or with leading zeros
	BooleanCell          // t or f
	JSONCell
	BytesCell // not text at all
)
