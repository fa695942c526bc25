package sortkey

import (
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// altered takes the place of a document that its own text does not give back. It is no JSON, so no server would take it.
const altered = "!"

// PartsTable names the parts of a document while they are checked. Such a table cannot be locked.
const PartsTable = "riffle_parts"

// document is MySQL's JSON, which a server takes only as text. It has no Compare: arrays and objects are sorted
// otherwise than they are compared.
func document(t *db.Type) *db.Type {
	// A date that became a string is no longer equal. A decimal that became a double is, so each part's type is checked too.
	const parts = "JSON_TABLE(JSON_EXTRACT(JSON_ARRAY(%s), '$**.*', '$**[*]'), '$[*]' COLUMNS (riffle_part JSON PATH '$')) AS " + PartsTable
	reread := wrap("CAST(CONVERT(%s USING utf8mb4) AS JSON)")
	retyped := "(SELECT MAX(JSON_TYPE(riffle_part) <> JSON_TYPE(" + reread("riffle_part") + ")) FROM " + parts + ")"
	t.Exact = wrap("CAST(IF(%s <> " + reread("%s") + " OR CAST(%s AS BINARY) <> CAST(" + reread("%s") + " AS BINARY) OR " + retyped +
		", '" + altered + "', CAST(%s AS BINARY)) AS BINARY)")
	t.Signature, t.Restore = "json", wrap("CAST(CONVERT(UNHEX(%s) USING utf8mb4) AS JSON)")
	t.Peculiarity = Document
	t.Check = func(cell []byte) error {
		if string(cell) != altered {
			return nil
		}
		return sqlerr.Refuse("cannot carry this JSON value from one shard to another",
			"it would travel as text, which alters the dates, decimals or binary strings inside it",
			"take the fields that you need with ->> in a subquery, or use CAST(… AS CHAR)")
	}
	return t
}
