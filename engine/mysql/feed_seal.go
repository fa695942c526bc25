package mysql

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	codes "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/backend"
	"riffle/internal/catalog"
	"riffle/internal/db"
)

// anyValue in a seal accepts whatever is found.
const anyValue = "*"

// feedSeal is how a table stood when it was last known to be recorded.
type feedSeal struct {
	Era int64
	// Triggers has the time at which each recorder was made. Times and ids hold only on Server, as a replica has its own.
	Triggers map[string]string
	Server   string
	// Columns has, by name in lower case, the expression that records each.
	Columns map[string]string
	Stock   *stock
	// Braced says that DDL through Riffle is under way, or was. Emptied says that the table was held empty for it, and may be gone.
	Braced, Emptied bool
}

func (s feedSeal) literal() string {
	text, _ := json.Marshal(s) // it never fails
	return textLiteral(string(text))
}

// lastStock is as much of the sealed stock as still says something of the table. It may be nil.
func (s *fedState) lastStock() *stock {
	if !s.recorded() || s.seal.Emptied || s.seal.Stock == nil {
		return nil
	}
	last := *s.seal.Stock
	if s.seal.Braced {
		last.Partitions = nil
	}
	if s.seal.Braced || s.server != s.seal.Server {
		last.IDs = nil
	}
	return &last
}

// feedTrigger is one of the feed's triggers that a table has.
type feedTrigger struct{ name, event, made string }

// fedState is a table as it is found. A view, and a table that does not exist, have no columns.
type fedState struct {
	db.FedTable
	columns  []fedColumn
	triggers []feedTrigger
	server   string
	seal     *feedSeal
}

func (s *fedState) triggerNames() (names []string) {
	for _, trigger := range s.triggers {
		names = append(names, trigger.name)
	}
	return names
}

// recorded reports whether each kind of write has had a sealed trigger all along.
func (s *fedState) recorded() bool {
	return s.seal != nil && !slices.ContainsFunc(triggerEvents, func(event string) bool {
		return !slices.ContainsFunc(s.triggers, func(trigger feedTrigger) bool {
			made, sealed := s.seal.Triggers[trigger.name]
			return sealed && trigger.event == event && (made == trigger.made || made == anyValue || s.server != s.seal.Server)
		})
	})
}

// covered reports whether the sealed triggers record every column rightly, or else fail for one that has gone.
func (s *fedState) covered() bool {
	now := formsOf(s.columns)
	for name, form := range s.seal.Columns {
		if _, exists := now[name]; !exists && form != anyValue {
			return true
		}
	}
	for name, form := range now {
		if sealed := s.seal.Columns[name]; sealed != form && sealed != anyValue {
			return false
		}
	}
	return true
}

func formsOf(columns []fedColumn) map[string]string {
	forms := map[string]string{}
	for _, column := range columns {
		forms[strings.ToLower(column.name)] = jsonValue("", column.dataType)
	}
	return forms
}

// FeedSealed passes a table that DDL holds empty.
func (e *Engine) FeedSealed(admin db.Conn, o db.FeedObjects, tables []db.FedTable) (bool, error) {
	f := e.feedTriggers(admin, o)
	states, err := f.survey(tables...)
	for _, s := range states {
		if s.columns == nil && (s.seal == nil || s.seal.Emptied) {
			continue
		} else if !s.recorded() || !s.seal.Emptied && !s.covered() {
			return false, nil
		} else if whole, err := f.checkStock(s); !whole || err != nil {
			return false, err
		}
	}
	return true, err
}

// checkStock reports whether a recorded table has its rows. It seals the new stock if that spares later checks
// some of the log, unless the seal has changed meanwhile. A braced table is left to the end of its DDL.
func (f feedTriggers) checkStock(s *fedState) (whole bool, err error) {
	const worthSealing = 100
	if s.seal.Braced {
		return true, nil
	}
	was, next := s.lastStock(), *s.seal
	now, lost, err := f.takeStock(s, was, false)
	if next.Stock = now; !lost && err == nil && now != was && (now.anew || now.Head >= was.Head+worthSealing) {
		err = execAll(f.admin, fmt.Sprintf("UPDATE %s SET seal = %s WHERE label = %s AND seal = %s", f.objects.Seals, next.literal(), textLiteral(s.Label), s.seal.literal()))
	}
	return !lost, err
}

// isTable picks a table in one of the server's lists, which has the columns kind_schema and table_name.
func isTable(kind string, table catalog.Name) string {
	return kind + "_schema = " + textLiteral(table.Schema) + " AND table_name = " + textLiteral(table.Name)
}

// survey names each table outright in the server's lists, since any other condition would open them all.
func (f feedTriggers) survey(tables ...db.FedTable) ([]*fedState, error) {
	states, parts := make([]*fedState, len(tables)), []string{}
	for i, table := range tables {
		states[i] = &fedState{FedTable: table}
		// The last of a part's four fields orders the rows.
		part := func(kind, list, condition string, fields ...string) {
			for j, field := range fields {
				fields[j] = "CAST(" + field + " AS BINARY)"
			}
			parts = append(parts, fmt.Sprintf("SELECT %d, '%s', %s FROM information_schema.%s WHERE %s", i, kind, strings.Join(fields, ", "), list, condition))
		}
		part("column", "columns", isTable("table", table.Name), "column_name", "data_type", "column_key", "LPAD(ordinal_position, 4, '0')")
		part("trigger", "triggers", "event_object_schema = "+textLiteral(table.Name.Schema)+" AND event_object_table = "+textLiteral(table.Name.Name)+
			" AND LOCATE('"+f.prefix+"', trigger_name) = 1", "trigger_name", "event_manipulation", "UNIX_TIMESTAMP(created)", "''")
		part("view", "views", isTable("table", table.Name), "''", "''", "''", "'z'")
		parts[len(parts)-1] += fmt.Sprintf(" UNION ALL SELECT %d, 'seal', CAST(seal AS BINARY), '', '', '' FROM %s WHERE label = %s", i, f.objects.Seals, textLiteral(table.Label))
		// MariaDB's JSON is text with a check, whose table only it names there.
		if f.shards.Server().Maria {
			part("check", "check_constraints", isTable("constraint", table.Name), "check_clause", "''", "''", "'z'")
		}
	}
	rows, err := f.listWhole(strings.Join(append(parts, "SELECT 0, 'server', CAST(@@server_id AS BINARY), '', '', ''"), " UNION ALL ") + " ORDER BY 6")
	if err != nil || len(states) == 0 {
		return nil, err
	}
	for _, row := range rows {
		i, _ := strconv.Atoi(row[0])
		switch s := states[i]; row[1] {
		case "column":
			s.columns = append(s.columns, fedColumn{row[2], row[3], row[4] == "PRI"})
		case "trigger":
			s.triggers = append(s.triggers, feedTrigger{row[2], row[3], row[4]})
		case "view":
			s.columns = nil
		case "check":
			if j := slices.IndexFunc(s.columns, func(c fedColumn) bool { return row[2] == "json_valid("+f.QuoteColumn(c.name)+")" }); j >= 0 {
				s.columns[j].dataType = "json"
			}
		case "seal":
			if err := json.Unmarshal([]byte(row[2]), &s.seal); err != nil {
				return nil, err
			}
		case "server":
			for _, s := range states {
				s.server = row[2]
			}
		}
	}
	return states, nil
}

// listWhole queries the server's lists, and waits a little for DDL that hides a table from them.
func (f feedTriggers) listWhole(sql string) ([][]string, error) {
	return backoff.Retry(context.Background(), func() ([][]string, error) {
		rows, err := backend.List(f.admin, sql)
		if hasCode(err, codes.ER_LOCK_WAIT_TIMEOUT) {
			return nil, err
		}
		return rows, backoff.Permanent(err)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(20*time.Millisecond)), backoff.WithMaxElapsedTime(2*time.Second))
}

// store writes a table's seal, or removes it.
func (f feedTriggers) store(label string, seal *feedSeal) error {
	if seal == nil {
		return execAll(f.admin, "DELETE FROM "+f.objects.Seals+" WHERE label = "+textLiteral(label))
	}
	return execAll(f.admin, fmt.Sprintf("REPLACE INTO %s VALUES (%s, %d, %s)", f.objects.Seals, textLiteral(label), seal.Era, seal.literal()))
}
