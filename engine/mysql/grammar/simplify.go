package grammar

import (
	"slices"
	"strings"

	"riffle/internal/catalog"
	"riffle/internal/sqltext"
)

// The expressions that stand for one whose value is the same on every shard, and for one whose value is not.
const steadyExpression, unsteadyExpression, clockExpression = "(1)", "(rand())", "current_timestamp"

// standIns replace the types that the parser lacks.
var standIns = map[string]string{
	"uuid": uuidStandIn, "inet4": "json", "inet6": "json", "geometry": "json", "point": "json", "linestring": "json", "polygon": "json",
	"multipoint": "json", "multilinestring": "json", "multipolygon": "json", "geometrycollection": "json", "geomcollection": "json",
}

// uuidStandIn is a type that no server takes, so it can be told from a real one.
const uuidStandIn, uuidStandInLength = "binary(3636)", 3636

// simplifier restates a definition in the grammar of TiDB's parser, with the same columns, keys and references.
// It drops only what cannot bear on where rows lie.
type simplifier struct {
	*Words
	out []string
	// query is what fills a new table; storage, the storage engine that is named.
	query, storage string
}

func (s *simplifier) put(text ...string) { s.out = append(s.out, text...) }

// simplify reads CREATE TABLE, ALTER TABLE or CREATE INDEX from its start.
func (w Words) simplify() *simplifier {
	w.at = 0
	s := &simplifier{Words: &w}
	verb := strings.ToLower(s.Next())
	s.put(verb)
	s.skipAttributes()
	if s.Take("temporary") {
		s.put("temporary")
	}
	if !s.Take("table") {
		s.Take("spatial")
		s.definition()
		return s
	}
	s.skipIf()
	s.put("table")
	s.put(s.Next())
	for s.Take(".") {
		s.put(".", s.Next())
	}
	if verb == "alter" {
		s.alterations()
	} else {
		s.query = s.tableBody()
	}
	return s
}

func (s *simplifier) tableBody() (query string) {
	switch bracket := s.Is("("); {
	case s.Is("like"), bracket && strings.EqualFold(s.peek(1), "like"):
		s.put(s.Until())
	case bracket && !slices.Contains([]string{"select", "with", "("}, strings.ToLower(s.peek(1))):
		s.definitions()
	default:
		s.put("(riffle_none int)")
	}
	for !s.Done() { // table options, of which only the collation and the engine matter
		switch {
		case s.Is("select", "table", "values"), s.Is("with") && !strings.EqualFold(s.peek(1), "system"),
			s.Is("(") && slices.Contains([]string{"select", "with", "("}, strings.ToLower(s.peek(1))):
			return s.Until()
		case s.Is("("):
			s.group()
		case !s.collation() && !s.engine():
			s.Next()
		}
	}
	return ""
}

// definitions restates a list of them in brackets.
func (s *simplifier) definitions() {
	s.put(s.Next())
	for !s.Done() {
		s.definition()
		if !s.Take(",") {
			break
		}
		s.put(",")
	}
	s.put(s.Next())
}

// group consumes brackets with what is in them.
func (s *simplifier) group() string {
	s.Next()
	inside := s.Until(")")
	s.Next()
	return "(" + inside + ")"
}

// alterationStops start the alterations that may touch columns, keys or rows, and those in which "engine" may be a column.
var alterationStops = []string{"add", "drop", "change", "modify", "rename", "convert", "exchange", "engine", "alter", "order", ","}

func (s *simplifier) alterations() {
	if s.Take("wait") {
		s.Next()
	}
	s.Take("nowait")
	s.put("force")
	for ; !s.Done(); s.Next() {
		// Options may stand before an alteration with no comma between.
		for s.Until(alterationStops...); s.engine(); {
			s.Until(alterationStops...)
		}
		switch second := strings.ToLower(s.peek(1)); {
		case s.Done() || s.Is(","):
		case second == "partition" && s.Is("add", "drop"), s.Is("order"):
			s.Until()
		case s.Is("alter"), second == "default", second == "system", second == "period", second == "constraint" && s.Is("drop"):
			s.Until(",")
		case s.Take("convert", "to"):
			s.put(", convert to character set utf8mb4")
			s.Until(",")
		default:
			s.alteration()
		}
	}
}

func (s *simplifier) alteration() {
	verb := strings.ToLower(s.Next())
	s.put(",", verb)
	if s.Take("column") {
		s.put("column")
	}
	s.skipIf()
	switch {
	case verb == "add" && s.Is("("):
		s.definitions()
	case verb == "add", verb == "modify":
		s.definition()
	case verb == "change":
		s.put(s.Next())
		s.definition()
	default:
		s.put(s.Until(","))
	}
}

func (s *simplifier) skipIf() bool { return s.Take("if", "not", "exists") || s.Take("if", "exists") }

func (s *simplifier) engine() bool {
	if !s.Take("engine") {
		return false
	}
	s.Take("=")
	s.storage = strings.Trim(s.Next(), "`'\"")
	return true
}

// collation restates a COLLATE by whether it tells bytes apart, since the parser knows few of them.
func (s *simplifier) collation() bool {
	if !s.Take("collate") {
		return false
	}
	s.Take("=")
	name := strings.ToLower(strings.Trim(s.Next(), "`'\""))
	switch {
	case folds(name):
		s.put("collate utf8mb4_general_ci")
	case pads(name):
		s.put("collate utf8mb4_bin")
	default:
		s.put("collate utf8mb4_0900_bin")
	}
	return true
}

// definition restates a column or a key, up to the comma or bracket that ends it.
func (s *simplifier) definition() {
	switch {
	case s.Take("period", "for"), s.Take("spatial"), s.Take("vector", "index"), s.Take("vector", "key"), s.Is("fulltext") && len(s.out) > 1:
		s.Until(",", ")")
		s.put("check (1)")
		return
	case s.Is("constraint", "primary", "unique", "foreign", "key", "index", "check", "fulltext"):
	default:
		s.put(s.Next())
		if standIn := standIns[strings.ToLower(s.peek(0))]; standIn != "" {
			s.Next()
			s.put(standIn)
		}
	}
	for !s.Done() && !s.Is(",", ")") {
		s.attribute()
	}
}

func (s *simplifier) attribute() {
	switch {
	case s.Take("compressed", "="):
		s.Next()
	case s.Take("serial", "default", "value"):
		s.put("not null auto_increment unique")
	case s.skipIf(), s.collation(), s.TakeAny("invisible", "visible", "compressed", "ignored", "nowait"), s.Take("not", "ignored"),
		s.Take("with", "system", "versioning"), s.Take("without", "system", "versioning"), s.Take("not", "secondary"):
	case s.Take("character", "set"), s.Take("charset"):
		if strings.EqualFold(s.Next(), "binary") {
			s.put("collate utf8mb4_0900_bin")
		}
	case s.Take("srid"), s.Take("wait"), s.Take("comment"), s.Take("ref_system_id", "="), s.Take("algorithm", "="), s.Take("lock", "="):
		s.Next()
	case s.Take("persistent"):
		s.put("stored")
	case s.Take("as", "row"):
		s.Next()
		s.put("as", steadyExpression)
	case s.Is("check", "as") && s.peek(1) == "(":
		s.put(s.Next(), steadyExpression)
		s.group()
	case s.Take("set", "default"):
		s.put("set default")
	case s.Is("on") && strings.EqualFold(s.peek(1), "update") && IsUnsteady(s.peek(2)):
		s.Take("on", "update")
		s.defaultValue()
		s.put("on update current_timestamp")
	case s.Take("default"):
		s.put("default", s.defaultValue())
	case s.Is("("):
		s.put(s.group())
	case s.Kind() == sqltext.String: // the parser decodes it, and may not know its encoding
		s.Next()
		s.put("''")
	default:
		s.put(s.Next())
	}
}

func (s *simplifier) defaultValue() string {
	var value string
	s.TakeAny("-", "+")
	switch {
	case s.Is("("):
		value = s.group()
	case s.Take("next", "value", "for"):
		s.table()
		value = "nextval"
	case s.Kind() == sqltext.Word:
		value = s.Next()
		if s.Is("(") {
			value += s.group()
		}
	case s.Kind() != sqltext.String && s.Kind() != sqltext.Exotic:
		s.Next()
	}
	for s.Kind() == sqltext.String || s.Kind() == sqltext.Exotic {
		s.Next()
	}
	if varies(value, catalog.Volatile) {
		return unsteadyExpression
	} else if IsUnsteady(value) {
		return clockExpression
	}
	return "1"
}
