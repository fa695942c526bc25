package ast

import (
	"riffle/internal/catalog"
	"riffle/internal/db"
)

// Import is a statement that loads rows from the client into the one table of its Command.
// The Command's Code is what its expressions do.
type Import struct {
	// Like is an INSERT into the same table that treats conflicts alike. Its plan says what the table allows.
	Like string
	// Columns names the column of each field, or "" where a field goes elsewhere. nil is those that Format fills.
	Columns []string
	// Assigns are the columns that it sets from expressions.
	Assigns []string
	// Unsplittable says why its rows cannot be told apart, if they cannot.
	Unsplittable error
	// Lenient says that a server converts bad values instead of rejecting them. Skips, that it may leave rows out.
	Lenient, Skips bool
	// NumbersRows says that a server's messages count rows, where others count lines from the top of the file.
	NumbersRows bool
	// ChecksAtEnd says that foreign keys and triggers act once, after all the rows.
	ChecksAtEnd bool
	Format      ImportFormat
}

// ImportFormat is the format of a file that is loaded.
type ImportFormat interface {
	// Fills reports whether a column has a field in a statement that names none.
	Fills(*catalog.Column) bool
	Open(*db.Layout) (db.Splitter, error)
}

// Export is a statement that sends the rows of a table or a query to the client in bulk.
type Export struct {
	// Query has the same rows. OfTable says that the statement names a table, so each shard can write its own.
	Query   string
	OfTable bool
	// Header says that a line of column names comes first.
	Binary, Header bool
	Format         ExportFormat
}

// ExportFormat is the format of a file that is written.
type ExportFormat interface {
	// Empty is a statement with the same options and with columns of these names, which has no rows.
	Empty(columns []db.Column, settings *db.Settings) string
	// Encoder gives the function that appends a row of such columns.
	Encoder(columns []db.Column, settings *db.Settings) (func(dst []byte, row db.Row) []byte, error)
}
