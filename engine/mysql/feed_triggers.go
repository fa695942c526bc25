package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"riffle/engine/mysql/grammar"
	"riffle/internal/catalog"
	"riffle/internal/db"
)

var triggerEvents = []string{"INSERT", "UPDATE", "DELETE"}

// feedTriggers keeps one cluster's triggers on one shard. A trigger lists its table's columns, so its name
// holds a hash of its text, and it is replaced when the table wants another.
type feedTriggers struct {
	*Engine
	admin   db.Conn
	pending string
	prefix  string // of the triggers' names
}

// AttachFeed compares the triggers that exist with those that the tables want.
func (e *Engine) AttachFeed(admin db.Conn, o db.FeedObjects, tables []db.FedTable, unrecorded func(label string) error) error {
	f := feedTriggers{e, admin, o.Pending, fmt.Sprintf("%s%08x_", grammar.FeedTriggerPrefix, uint32(xxhash.Sum64String(o.Pending)))}
	rows, err := db.Strings(admin, "SELECT event_object_schema, event_object_table, trigger_name FROM information_schema.triggers"+
		" WHERE LEFT(trigger_name, "+fmt.Sprint(len(f.prefix))+") = '"+f.prefix+"'")
	if err != nil {
		return err
	}
	present := map[catalog.Name][]string{}
	for _, row := range rows {
		name := catalog.Name{Schema: row[0], Name: row[1]}
		present[name] = append(present[name], row[2])
	}
	// A renamed table has taken its triggers along, and their names may be wanted again.
	for name, triggers := range present {
		if !slices.ContainsFunc(tables, func(table db.FedTable) bool { return table.Name == name }) {
			if err := execAll(admin, f.drops(name, triggers)...); err != nil {
				return err
			}
		}
	}
	for _, table := range tables {
		if err := f.attach(table, present[table.Name], unrecorded); err != nil {
			return err
		}
	}
	return nil
}

// attach replaces a table's triggers while writers wait. No statement swaps a trigger, so guards that fail every write
// come first and go last: if Riffle dies in between, writes are refused until any Riffle has finished the work.
func (f feedTriggers) attach(table db.FedTable, present []string, unrecorded func(label string) error) error {
	columns, err := f.columns(table.Name)
	if err != nil || len(columns) == 0 {
		return err
	}
	quoted := f.QuoteTable(table.Name)
	var wanted, guards, createWanted, createGuards []string
	for _, event := range triggerEvents {
		name, create := f.trigger(table.Name, "AFTER "+event, f.body(table.Label, event, columns))
		if wanted = append(wanted, name); !slices.Contains(present, name) {
			createWanted = append(createWanted, create)
		}
		name, create = f.trigger(table.Name, "BEFORE "+event,
			"SIGNAL SQLSTATE '40001' SET MESSAGE_TEXT = 'Riffle is replacing the triggers of the feed; try again'")
		if guards = append(guards, name); !slices.Contains(present, name) {
			createGuards = append(createGuards, create)
		}
	}
	if createWanted == nil && len(present) == len(wanted) {
		return nil
	}
	stale := slices.DeleteFunc(slices.Clone(present), func(name string) bool { return slices.Contains(wanted, name) || slices.Contains(guards, name) })
	steps := slices.Concat(createGuards, createWanted, f.drops(table.Name, stale), f.drops(table.Name, guards))
	if recorders := len(stale) + len(wanted) - len(createWanted); recorders < len(wanted) {
		filled := false
		if err := f.locked(quoted, func() error {
			rows, err := db.Strings(f.admin, "SELECT 1 FROM "+quoted+" LIMIT 1")
			if filled = len(rows) > 0; filled || err != nil {
				return err
			}
			return execAll(f.admin, steps...)
		}); err != nil || !filled {
			return err
		}
		if err := unrecorded(table.Label); err != nil {
			return err
		}
	}
	return f.locked(quoted, func() error { return execAll(f.admin, steps...) })
}

func (f feedTriggers) locked(table string, work func() error) error {
	if _, err := db.Exec(f.admin, "LOCK TABLES "+table+" WRITE"); err != nil {
		return err
	}
	defer func() {
		if _, err := db.Exec(f.admin, "UNLOCK TABLES"); err != nil {
			f.admin.Close()
		}
	}()
	return work()
}

func (f feedTriggers) trigger(table catalog.Name, when, body string) (name, create string) {
	definition := " " + when + " ON " + f.QuoteTable(table) + " FOR EACH ROW " + body
	name = fmt.Sprintf("%s%016x", f.prefix, xxhash.Sum64String(definition))
	return name, "CREATE TRIGGER " + f.QuoteTable(catalog.Name{Schema: table.Schema, Name: name}) + definition
}

func (f feedTriggers) drops(table catalog.Name, names []string) (statements []string) {
	for _, name := range names {
		statements = append(statements, "DROP TRIGGER IF EXISTS "+f.QuoteTable(catalog.Name{Schema: table.Schema, Name: name}))
	}
	return statements
}

// usersTriggers is a query that stands for the server's list of triggers, without the feed's. For another table it is empty.
func usersTriggers(table catalog.Name) string {
	if !strings.EqualFold(table.String(), "information_schema.triggers") {
		return ""
	}
	return "SELECT * FROM information_schema.TRIGGERS WHERE LOCATE('" + grammar.FeedTriggerPrefix + "', TRIGGER_NAME) <> 1"
}

// fedColumn is a column as a trigger records it.
type fedColumn struct {
	name, dataType string
	isKey          bool
}

// columns is empty for a view, and for a table that does not exist.
func (f feedTriggers) columns(table catalog.Name) (columns []fedColumn, err error) {
	const where = " WHERE table_schema = ? AND table_name = ?"
	rows, err := db.Strings(f.admin, "SELECT 1 FROM information_schema.tables"+where+" AND table_type <> 'VIEW'", table.Schema, table.Name)
	if len(rows) == 0 {
		return nil, err
	}
	// MariaDB's JSON is text with a check, whose table only it names there.
	checks, err := db.Strings(f.admin, "SELECT check_clause FROM information_schema.check_constraints WHERE constraint_schema = ?"+
		" AND 0 /*M! + (table_name = "+textLiteral(table.Name)+") */", table.Schema)
	if err != nil {
		return nil, err
	}
	rows, err = db.Strings(f.admin, "SELECT column_name, data_type, column_key FROM information_schema.columns"+where+" ORDER BY ordinal_position",
		table.Schema, table.Name)
	for _, row := range rows {
		if slices.Contains(slices.Concat(checks...), "json_valid("+f.QuoteColumn(row[0])+")") {
			row[1] = "json"
		}
		columns = append(columns, fedColumn{row[0], row[1], row[2] == "PRI"})
	}
	return columns, err
}

// body lists an update of the primary key as a delete and an insert, so that a reader learns the old key.
func (f feedTriggers) body(label, event string, columns []fedColumn) string {
	object := func(row string, keyOnly bool) string {
		var pairs []string
		for _, column := range columns {
			if column.isKey || !keyOnly {
				pairs = append(pairs, textLiteral(column.name), jsonValue(row+"."+f.QuoteColumn(column.name), column.dataType))
			}
		}
		return "JSON_OBJECT(" + strings.Join(pairs, ", ") + ")"
	}
	record := func(operation, row string) string {
		return "INSERT INTO " + f.pending + " (table_name, operation, row_data) VALUES (" + textLiteral(label) + ", '" + operation + "', " + object(row, false) + ")"
	}
	switch event {
	case "INSERT":
		return record("insert", "NEW")
	case "DELETE":
		return record("delete", "OLD")
	}
	return "IF CAST(" + object("OLD", true) + " AS BINARY) = CAST(" + object("NEW", true) + " AS BINARY) THEN " + record("update", "NEW") +
		"; ELSE " + record("delete", "OLD") + "; " + record("insert", "NEW") + "; END IF"
}

// jsonValue gives a value in a form that is exact, valid JSON, and the same whatever the writer's session.
func jsonValue(value, dataType string) string {
	switch dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "bit", "year":
		return value + " + 0" // which drops a zero fill
	case "float", "double":
		return value + " + 0e0"
	case "json":
		return "JSON_EXTRACT(" + value + ", '$')"
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector":
		value = "HEX(" + value + ")"
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection":
		value = "ST_AsText(" + value + ")"
	case "timestamp":
		value = "DATE_FORMAT(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP(" + value + ") SECOND, '%Y-%m-%dT%H:%i:%s.%fZ')"
	}
	return "CONVERT(" + value + " USING utf8mb4) COLLATE utf8mb4_bin"
}
