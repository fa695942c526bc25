package mysql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	codes "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/grammar"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

var triggerEvents = []string{"INSERT", "UPDATE", "DELETE"}

const tryAgain = "SIGNAL SQLSTATE '40001' SET MESSAGE_TEXT = 'Riffle is replacing the triggers of the feed; try again'"

// feedTriggers keeps one cluster's triggers on one shard. A trigger lists its table's columns, so its name
// holds a hash of its text, and it is replaced when the table wants another.
type feedTriggers struct {
	*Engine
	admin   db.Conn
	objects db.FeedObjects
	prefix  string // of the triggers' names
	// busy is set once a table could not be counted. A lock on one holds the feed's own tables too, so the rest are not tried.
	busy *bool
}

func (e *Engine) feedTriggers(admin db.Conn, o db.FeedObjects) feedTriggers {
	return feedTriggers{e, admin, o, fmt.Sprintf("%s%08x_", grammar.FeedTriggerPrefix, uint32(xxhash.Sum64String(o.Pending))), new(bool)}
}

// triggerSet has a trigger for each of triggerEvents.
type triggerSet struct{ names, creates []string }

func (f feedTriggers) triggerSet(table catalog.Name, when string, body func(event string) string) (set triggerSet) {
	for _, event := range triggerEvents {
		definition := " " + when + " " + event + " ON " + f.QuoteTable(table) + " FOR EACH ROW " + body(event)
		name := fmt.Sprintf("%s%016x", f.prefix, xxhash.Sum64String(definition))
		set.names = append(set.names, name)
		set.creates = append(set.creates, "CREATE TRIGGER "+f.QuoteTable(catalog.Name{Schema: table.Schema, Name: name})+definition)
	}
	return set
}

// missing creates those that a table lacks.
func (s triggerSet) missing(present []string) (statements []string) {
	for i, name := range s.names {
		if !slices.Contains(present, name) {
			statements = append(statements, s.creates[i])
		}
	}
	return statements
}

// guards fail every write.
func (f feedTriggers) guards(table catalog.Name) triggerSet {
	return f.triggerSet(table, "BEFORE", func(string) string { return tryAgain })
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

// recorders are a table's triggers. They also fit the columns that DDL is about to leave it with.
// Where it retypes some, they ask which types those have by now.
func (f feedTriggers) recorders(table db.FedTable, era int64, columns, later []fedColumn) triggerSet {
	var unchanged []string
	for _, column := range retyped(columns, later) {
		unchanged = append(unchanged, f.stillHas(table.Name, column))
	}
	body := func(event string) string {
		body := f.recording(table, era, event, columns, typedAs(later, columns))
		if len(unchanged) == 0 {
			return body
		}
		// MySQL gives the types as of the writer's snapshot. If that is older than the table, any read of the table fails.
		if event == "INSERT" && !f.shards.Server().Maria {
			body = "BEGIN DO (SELECT 1 FROM " + f.QuoteTable(table.Name) + " t WHERE " + cmp.Or(f.sameKey(columns), "TRUE") + " LIMIT 1); " + body + "; END"
		}
		return "IF " + strings.Join(unchanged, " AND ") + " THEN " + body + "; ELSE " + f.recording(table, era, event, typedAs(columns, later), later) + "; END IF"
	}
	if !slices.ContainsFunc(columns, fedColumn.mayBeLarge) {
		return f.triggerSet(table.Name, "AFTER", body)
	}
	return f.triggerSet(table.Name, "AFTER", func(event string) string { return explainingSize(body(event)) })
}

// stillHas is a condition that holds as long as survey would find the column with this type.
func (f feedTriggers) stillHas(table catalog.Name, column fedColumn) string {
	dataType := "(SELECT CAST(data_type AS BINARY) FROM information_schema.columns WHERE " + isTable("table", table) + " AND column_name = " + textLiteral(column.name) + ")"
	if f.shards.Server().Maria {
		dataType = "IF(EXISTS (SELECT 1 FROM information_schema.check_constraints WHERE " + isTable("constraint", table) +
			" AND check_clause = " + textLiteral("json_valid("+f.QuoteColumn(column.name)+")") + "), 'json', " + dataType + ")"
	}
	return dataType + " = '" + column.dataType + "'"
}

// sameKey finds the new row in t. It is empty for a table with no primary key.
func (f feedTriggers) sameKey(columns []fedColumn) string {
	var conditions []string
	for _, key := range keysOf(columns) {
		conditions = append(conditions, fmt.Sprintf("t.%s = NEW.%[1]s", f.QuoteColumn(key.name)))
	}
	return strings.Join(conditions, " AND ")
}

// object is a row as JSON. If that is larger than a packet it is NULL, which the pending table rejects in any sql_mode.
// Without a strict one, MariaDB would put a null in the place of a HEX that is too large.
func (f feedTriggers) object(row string, columns []fedColumn) string {
	var pairs, tooLarge []string
	for _, column := range columns {
		value := row + "." + f.QuoteColumn(column.name)
		if column.dataType == "json" {
			value = embeddable(value, f.shards.Server().Maria)
		} else if column.isHex() && f.shards.Server().Maria {
			tooLarge = append(tooLarge, "2 * OCTET_LENGTH("+value+") > @@max_allowed_packet")
		}
		pairs = append(pairs, textLiteral(column.name), jsonValue(value, column.dataType))
	}
	object := "JSON_OBJECT(" + strings.Join(pairs, ", ") + ")"
	if tooLarge == nil {
		return object
	}
	return "IF(" + strings.Join(tooLarge, " OR ") + ", NULL, " + object + ")"
}

// explainingSize gives a row that is too large an error that tells why.
func explainingSize(body string) string {
	return fmt.Sprintf("BEGIN DECLARE EXIT HANDLER FOR %d, %d SIGNAL SQLSTATE '%s' SET MYSQL_ERRNO = %[1]d, MESSAGE_TEXT = "+
		"'The feed cannot record this row: as JSON it is larger than max_allowed_packet; raise that on the shards'; %[4]s; END",
		codes.ER_WARN_ALLOWED_PACKET_OVERFLOWED, codes.ER_BAD_NULL_ERROR, sqlerr.PastLimit, body)
}

// recording lists an update of the primary key as a delete and an insert, so that a reader learns the old key.
//
// Whether DDL has added or removed columns yet shows in whether naming them fails. A trigger cannot name one that is still
// to come, so it looks those up in the table. A row that has gone cannot be looked up, nor can one whose key is
// missing or going; once the columns are there, such a write fails until the triggers are replaced.
func (f feedTriggers) recording(table db.FedTable, era int64, event string, columns, later []fedColumn) string {
	keys, coming, going := keysOf(columns), without(later, columns), without(columns, later)
	sameKey, keyGoes := f.sameKey(columns), len(keysOf(going)) > 0
	ifNoColumn := func(try, instead string) string {
		return fmt.Sprintf("BEGIN DECLARE EXIT HANDLER FOR %d %s; %s; END", codes.ER_BAD_FIELD_ERROR, instead, try)
	}
	record := func(operation, row string) string {
		call := fmt.Sprintf("CALL %s(%d, %s, '%s', ", f.objects.Recorder, era, textLiteral(table.Label), operation)
		if len(coming)+len(going) == 0 {
			return call + f.object(row, columns) + ")"
		}
		before, from := "SET riffle_row = "+f.object(row, columns), " FROM "+f.QuoteTable(table.Name)+" t WHERE "
		var either string
		switch {
		case len(coming) == 0:
			either = ifNoColumn(before, "SET riffle_row = "+f.object(row, later))
		case row == "OLD" || sameKey == "" || keyGoes:
			either = ifNoColumn("SET riffle_row = (SELECT "+f.object("t", coming)+from+"FALSE); "+tryAgain, before)
		default:
			either = ifNoColumn("SET riffle_row = (SELECT "+f.object("t", later)+from+sameKey+")", before)
		}
		return "BEGIN DECLARE riffle_row longtext" + exactText + "; " + either + "; " + call + "riffle_row); END"
	}
	switch event {
	case "INSERT":
		return record("insert", "NEW")
	case "DELETE":
		return record("delete", "OLD")
	}
	update := "IF CAST(" + f.object("OLD", keys) + " AS BINARY) = CAST(" + f.object("NEW", keys) + " AS BINARY) THEN " + record("update", "NEW") +
		"; ELSE " + record("delete", "OLD") + "; " + record("insert", "NEW") + "; END IF"
	if keyGoes {
		return ifNoColumn(update, tryAgain)
	}
	return update
}
