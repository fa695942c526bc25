package backend

import (
	"slices"
	"strconv"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// MariaDB opens each table for information_schema, and leaves one that DDL holds out of the reply with only a warning.
var hidingWarnings = []int{proto.ER_LOCK_WAIT_TIMEOUT, proto.ER_WARN_I_S_SKIPPED_TABLE, proto.ER_LOCK_DEADLOCK, proto.ER_QUERY_INTERRUPTED}

// LoadCatalog implements db.Conn.
func (c *Conn) LoadCatalog() (*catalog.Catalog, error) {
	cat, err := c.loadCatalog(nil)
	if err == nil || sqlerr.From(err).Code != proto.ER_LOCK_WAIT_TIMEOUT || !c.server.Maria {
		return cat, err
	}
	locked, err := c.lockedTables()
	if err != nil {
		return nil, err
	}
	return c.loadCatalog(locked)
}

// AllWarnings is an assignment under which MariaDB keeps the warning that checkListing needs, whatever others come first.
const AllWarnings = "max_error_count = 65535"

// List queries information_schema, and fails as checkListing does.
func List(conn db.Conn, sql string, args ...string) ([][]string, error) {
	rows, err := db.Strings(conn, sql, args...)
	if err != nil {
		return nil, err
	}
	return rows, checkListing(conn)
}

// checkListing follows a query of information_schema, and fails as a lock wait does if its reply lacked a table.
func checkListing(conn db.Conn) error {
	warnings, err := db.Strings(conn, "SHOW WARNINGS"+noLimit)
	for _, warning := range warnings {
		if code, _ := strconv.Atoi(warning[1]); slices.Contains(hidingWarnings, code) {
			return wire.NewError(proto.ER_LOCK_WAIT_TIMEOUT, "Another statement is changing a table; try again")
		}
	}
	return err
}

// lockedTables lists those of which the server can tell no more than the name.
func (c *Conn) lockedTables() (locked []catalog.Name, _ error) {
	listing := "SELECT table_schema, table_name FROM information_schema.tables WHERE " + inUserSchemas("table_schema")
	all, err := c.table(listing + noLimit)
	if err != nil {
		return nil, err
	}
	open, err := c.table(listing + " AND (engine IS NOT NULL OR table_type = 'VIEW')" + noLimit)
	opened := map[[2]string]bool{}
	for _, row := range open {
		opened[[2]string(row)] = true
	}
	for _, row := range all {
		if !opened[[2]string(row)] {
			locked = append(locked, catalog.Name{Schema: row[0], Name: row[1]})
		}
	}
	return locked, err
}

func inUserSchemas(schema string) string {
	return schema + " NOT IN ('" + strings.Join(systemSchemas, "', '") + "')"
}

// leavingOut adds to a condition what keeps the server from opening these tables.
func leavingOut(tables []catalog.Name, schema, name string) (sql string, args []db.Value) {
	for _, table := range tables {
		sql += " AND (BINARY " + schema + " <> ? OR BINARY " + name + " <> ?)"
		args = append(args, db.Value{Data: []byte(table.Schema)}, db.Value{Data: []byte(table.Name)})
	}
	return sql, args
}
