package mysql

import (
	"strings"

	"riffle/engine/mysql/sortkey"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/sqlrewrite"
)

// A family is the column types that convert a value alike.
type family uint16

const (
	numbers family = 1 << iota
	bits
	years
	texts
	blobs
	labels // ENUM and SET
	times
	timestamps
	documents
	addresses // UUID, INET4 and INET6
	shapes
)

var families = map[string]family{"decimal": numbers, "float": numbers, "double": numbers, "bit": bits, "year": years,
	"enum": labels, "set": labels, "date": times, "datetime": times, "time": times, "timestamp": timestamps,
	"json": documents, "uuid": addresses, "inet4": addresses, "inet6": addresses}

// typeName is the first word of a column's type.
func typeName(column *catalog.Column) string {
	if end := strings.IndexAny(column.Type, "( "); end >= 0 {
		return column.Type[:end]
	}
	return column.Type
}

func familyOf(column *catalog.Column) family {
	switch name := typeName(column); {
	case column.Class == catalog.Integer:
		return numbers
	case families[name] != 0:
		return families[name]
	case strings.HasSuffix(name, "binary"), strings.HasSuffix(name, "blob"):
		return blobs
	case column.Class == catalog.Text:
		return texts
	}
	return shapes
}

// columnLike makes up a column of the family of t.
func columnLike(t *db.Type) *catalog.Column {
	switch {
	case t.Peculiarity == sortkey.Year:
		return &catalog.Column{Type: "year"}
	case t.Number != db.NotNumber:
		return &catalog.Column{Type: "decimal"}
	case t.Signature == "binary", t.Peculiarity != "" && t.Peculiarity != sortkey.JSONText:
		return &catalog.Column{Type: t.Signature}
	}
	return &catalog.Column{Type: "text", Class: catalog.Text}
}

const anyFamily = ^family(0)

// A passage has the roles in which a value that is sent in some form does just what the original would,
// each with the columns that the value may meet in it.
type passage map[sqlrewrite.Role]family

func (p passage) allows(use sqlrewrite.Use) bool {
	return p[use.Role] == anyFamily || use.Target != nil && p[use.Role]&familyOf(use.Target) != 0
}

const (
	stored     = sqlrewrite.Stored
	chosen     = sqlrewrite.Chosen
	compared   = sqlrewrite.Comparand
	calculated = sqlrewrite.Calculated
	spelt      = sqlrewrite.Spelt
)

// passages has the types that no expression can restore, and the uses that their Restore or their text serves all the same.
// Any other use is refused: the servers convert such a column by rules of its own, which differ even between VARCHAR and TEXT.
var passages = map[db.Peculiarity]struct{ restored, asText passage }{
	sortkey.Labelled: {passage{stored: numbers | bits},
		passage{spelt: anyFamily, stored: texts | blobs | labels, chosen: texts | blobs | labels, compared: texts | labels}},
	sortkey.Bits:       {passage{calculated: anyFamily, stored: numbers | bits, compared: numbers | bits}, passage{spelt: anyFamily}},
	sortkey.Year:       {passage{calculated: anyFamily, stored: numbers | years, compared: years}, passage{spelt: anyFamily, stored: texts}},
	sortkey.ZeroFilled: {passage{calculated: anyFamily, stored: numbers, compared: anyFamily}, passage{spelt: anyFamily}},
	sortkey.Float:      {passage{calculated: anyFamily, stored: numbers, compared: anyFamily}, passage{spelt: anyFamily}},
	sortkey.Rounded:    {passage{calculated: anyFamily, stored: numbers}, passage{spelt: anyFamily}},
	sortkey.JSONText:   {restored: passage{stored: anyFamily, chosen: anyFamily, spelt: anyFamily}},
	sortkey.Opaque:     {restored: passage{stored: shapes | blobs, chosen: shapes}},
}

// Carry implements sqlrewrite.Dialect.
func (*Engine) Carry(expr string, t *db.Type, use sqlrewrite.Use, mode sqltext.Mode) (sqlrewrite.Carriage, error) {
	asIs, asText := sqlrewrite.Carriage{Expr: expr}, sqlrewrite.Carriage{Expr: concat(expr)}
	if use.TargetType != nil {
		use.Target = columnLike(use.TargetType)
	}
	var into family
	if use.Role == sqlrewrite.Stored {
		into = familyOf(use.Target)
	}
	switch ways, listed := passages[t.Peculiarity]; {
	case (t.Peculiarity == sortkey.Instant || t.Peculiarity == sortkey.Temporal) && into != 0 && !convertsAlike(t, use.Target, mode):
	case t.Peculiarity == sortkey.Instant:
		return carryInstant(expr, t, use, into), nil
	case use.OfClock && into == timestamps && mode.Maria: // which stores the clock's own instant
		return unlessRepeated("UNIX_TIMESTAMP()", asText.Expr), nil
	case t.Peculiarity == sortkey.Temporal:
		return carryTemporal(expr, t, use, into), nil
	case t.Peculiarity == sortkey.Document && into&(years|times|timestamps) != 0:
	case t.Peculiarity == sortkey.Address && into&^texts != 0 && typeName(use.Target) != t.Signature:
	case t.Peculiarity == sortkey.Labelled && use.Role == sqlrewrite.Calculated:
		return sqlrewrite.Carriage{Expr: "(" + expr + ") + 0e0"}, nil
	case t.Peculiarity == sortkey.JSONText && use.Role == sqlrewrite.Embedded: // or it would be quoted as a string
		return sqlrewrite.Carriage{Expr: expr, Around: func(text string) string { return "JSON_EXTRACT(" + text + ", '$')" }}, nil
	case t.Peculiarity == sortkey.Year && ways.asText.allows(use) && into != 0:
		asText.Check = refusing("0000", func() error { return refuseCarrying(t, use) })
		return asText, nil
	case ways.asText.allows(use):
		return asText, nil
	case listed && !ways.restored.allows(use):
	case t.AssignedText != nil && into != 0 && use.Target.Class == catalog.Text:
		return sqlrewrite.Carriage{Expr: t.AssignedText(expr), Inlines: true}, nil
	default:
		return asIs, nil
	}
	return asIs, refuseCarrying(t, use)
}

func concat(expr string) string { return "CONCAT(" + expr + ")" }

// refusing gives a Check that fails for the cells which begin with mark.
func refusing(mark string, refusal func() error) func([]byte) error {
	return func(cell []byte) error {
		if len(cell) >= len(mark) && string(cell[:len(mark)]) == mark {
			return refusal()
		}
		return nil
	}
}

func refuseCarrying(t *db.Type, use sqlrewrite.Use) error {
	if use.Role == sqlrewrite.Stored {
		return sqlerr.Refuse("cannot store this "+string(t.Peculiarity)+" value from another shard in a column of type "+typeName(use.Target),
			"it would arrive as another type, which the column converts differently", "convert it in the statement, with CAST, CONCAT or + 0")
	}
	return sqlerr.Refuse("cannot use this "+string(t.Peculiarity)+" value from another shard in an expression with the row that is written",
		"it would arrive as another type, which may give another result",
		"convert it first, as in CONCAT(label), CAST(ratio AS DOUBLE) or JSON_EXTRACT(doc, '$'), or join by the shard key")
}
