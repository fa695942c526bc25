package backend

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// stageBatch is the size at which an INSERT into a staged table is sent.
const stageBatch = 256 << 10

// cheapEngine picks Aria, which takes rows at half of InnoDB's cost, unless the server was told how to keep temporary tables.
const cheapEngine = "COALESCE(@@global.default_tmp_storage_engine, @@global.enforce_storage_engine, " +
	"IF(@@innodb_encrypt_temporary_tables, 'InnoDB', 'Aria'))"

// Stage implements db.Conn.
func (c *Conn) Stage(name string, like *db.Query, types []*db.Type, indexed []int, rows db.Rows) error {
	if schema, table, qualified := strings.Cut(name, "."); qualified {
		name = quoteName(schema) + "." + quoteName(table)
	} else {
		name = quoteName(name)
	}
	creating := c.writable()
	// Otherwise CREATE … SELECT locks the rows that it reads while it plans, and may wait for the client's own transaction.
	creating[c.canonical("transaction_isolation")] = "'READ-COMMITTED'"
	if c.server.Maria {
		creating["default_tmp_storage_engine"] = cheapEngine
	}
	// Values that a shard holds must go in as they are: zero dates, and moments that a local clock shows twice.
	filling := map[string]string{sqlMode: "'ALLOW_INVALID_DATES'", "time_zone": "'+00:00'"}
	return c.under(creating, func() error {
		if err := c.createStaged(name, like, types, indexed); err != nil {
			_ = rows.Close() // the first error is the one that explains
			return err
		}
		return cmp.Or(c.override(filling), c.fillStaged(name, types, rows))
	})
}

// writable overrides a read-only default.
func (c *Conn) writable() map[string]string {
	return map[string]string{c.canonical("transaction_read_only"): "0"}
}

// under calls work with some settings overridden. The way that statements read is taken not to matter.
func (c *Conn) under(overrides map[string]string, work func() error) error {
	before := c.adopted
	return cmp.Or(c.override(overrides), work(), c.apply(before))
}

// override changes settings until the under that is at work returns.
func (c *Conn) override(overrides map[string]string) error {
	values := valuesOf(c.adopted)
	maps.Copy(values, overrides)
	during := newSettings(values)
	during.Mode = c.quoting.Mode
	return c.apply(during)
}

func (c *Conn) createStaged(name string, like *db.Query, types []*db.Type, indexed []int) error {
	columns, _, err := c.firstAbout(like, like.SQL)
	if err != nil {
		return err
	}
	var definitions []string
	for i := range columns {
		// MySQL would widen a computed one to BIGINT UNSIGNED, which a UNION with signed numbers makes a DECIMAL.
		if field := wire.FieldOf(&columns[i]); !c.server.Maria && field.Kind == proto.MYSQL_TYPE_LONG &&
			field.Has(proto.UNSIGNED_FLAG) && !field.Has(proto.ZEROFILL_FLAG) {
			definitions = append(definitions, quoteName(columns[i].Name)+" INT UNSIGNED")
		}
		if wire.IsMariaJSON(&columns[i]) {
			definitions = append(definitions, jsonColumn(&columns[i], types[i].Signature))
		} else if part := keyPart(&columns[i]); part != "" && slices.Contains(indexed, i) {
			definitions = append(definitions, "KEY ("+part+")")
		}
	}
	source := like.SQL
	if c.server.Maria { // which makes VARCHAR of an ENUM that an outer join takes straight from a view or a derived table
		source = "SELECT * FROM (" + source + "\n) riffle_typed LIMIT 0"
	}
	create := func(definitions ...string) error {
		sql := "CREATE TEMPORARY TABLE " + name
		if definitions != nil {
			sql += " (" + strings.Join(definitions, ", ") + ")"
		}
		_, _, err := c.firstAbout(like, sql+" SELECT riffle_like.*"+withRow(source)+" LIMIT 0")
		return err
	}
	if err = create(definitions...); lacksKey(err) {
		err = create(append(definitions, "riffle_row BIGINT NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY")...)
	}
	if err != nil {
		return err
	}
	c.staged = append(c.staged, name)
	return c.checkEnums(name, columns)
}

// checkEnums makes sure that a staged table has kept its ENUM and SET types, whose values are loaded as numbers.
func (c *Conn) checkEnums(name string, like []db.Column) error {
	isEnum := func(column db.Column) bool { return wire.FieldOf(&column).Has(proto.ENUM_FLAG | proto.SET_FLAG) }
	if !slices.ContainsFunc(like, isEnum) {
		return nil
	}
	staged, _, err := c.first("SELECT * FROM " + name + " LIMIT 0")
	if err == nil && !slices.EqualFunc(like, staged, func(want, got db.Column) bool { return !isEnum(want) || isEnum(got) }) {
		return sqlerr.Refuse("cannot gather this ENUM or SET column", "a temporary table would not keep its type", "cast it to CHAR")
	}
	return err
}

// lacksKey reports whether a server wants every table to have a primary key, as some hosted ones do.
func lacksKey(err error) bool {
	const tableWithoutKey = 3750
	return err != nil && slices.Contains([]uint16{tableWithoutKey, proto.ER_REQUIRES_PRIMARY_KEY}, sqlerr.From(err).Code)
}

// jsonColumn defines a column of MariaDB's JSON. That is text with this very check, which a copy of it would lack.
func jsonColumn(column *db.Column, collation string) string {
	const longestVarchar = 2000
	field, name, kind := wire.FieldOf(column), quoteName(column.Name), "LONGTEXT"
	if field.Kind == proto.MYSQL_TYPE_VAR_STRING && field.Length <= longestVarchar {
		const brackets = 2 // which MariaDB leaves out of the length of an empty object
		kind = fmt.Sprintf("VARCHAR(%d)", field.Length+brackets)
	}
	return fmt.Sprintf("%s %s COLLATE %s CHECK (JSON_VALID(%s))", name, kind, collation, name)
}

// keyPart writes a column as an index takes it, or gives "" if none does.
func keyPart(column *db.Column) string {
	const prefix, longText = 100, 500
	field, name := wire.FieldOf(column), quoteName(column.Name)
	switch {
	case field.Kind == proto.MYSQL_TYPE_JSON, field.Kind == proto.MYSQL_TYPE_GEOMETRY, field.Kind == proto.MYSQL_TYPE_VECTOR, field.Length == 0:
		return ""
	case field.Has(proto.ENUM_FLAG | proto.SET_FLAG):
	case field.Has(proto.BLOB_FLAG) && field.Length < 4*prefix:
		return name + "(32)"
	case field.Has(proto.BLOB_FLAG), field.Length > longText:
		return fmt.Sprintf("%s(%d)", name, prefix)
	}
	return name
}

func (c *Conn) fillStaged(name string, types []*db.Type, rows db.Rows) error {
	head := "INSERT INTO " + name + " VALUES "
	wrappers := make([][]string, len(types))
	for i, t := range types {
		if !t.Assigns {
			wrappers[i] = strings.Split(t.Restore("\x00"), "\x00")
		}
	}
	var sql []byte
	// The first row goes alone. Many rows for an empty table make Aria rebuild its index, and a cancel then reads as damage.
	saved, batch, loaded := []byte{}, 0, 0
	send := func() error {
		// The server inserts one batch while the next is written.
		c.Queue(string(sql[:len(sql)-1]))
		c.Flush()
		sql, batch, loaded = sql[:0], stageBatch, loaded+len(sql)
		return cmp.Or(c.takeQueuedError(), c.ready(nil))
	}
	_, err := db.Each(rows, func(row db.Row) (err error) {
		if len(sql) == 0 {
			sql = append(sql, head...)
		}
		sql = append(sql, '(')
		for i, t := range types {
			cell := row[i]
			if cell != nil && t.Save != nil {
				saved = t.Save(saved[:0], cell)
				cell = saved
			}
			if sql, err = c.appendRestored(sql, t.Load(cell), wrappers[i]); err != nil {
				return err
			}
			sql = append(sql, ',')
		}
		sql = append(sql[:len(sql)-1], "),"...)
		if len(sql) >= batch {
			return send()
		}
		return nil
	})
	if err == nil && len(sql) > 0 {
		err = send()
	}
	if err = cmp.Or(err, c.awaitQueued(), c.down()); err != nil || loaded < largeStage {
		return err
	}
	return c.makeRoom()
}

// appendRestored writes a value between the pieces of its type's Restore. With none it is a bare literal, which costs
// a server half as much.
func (c *Conn) appendRestored(sql []byte, v db.Value, pieces []string) (_ []byte, err error) {
	if v.Data == nil || pieces == nil {
		if v.Data != nil && v.Type == wire.Hex {
			sql = append(sql, 'X')
		}
		return c.quoting.AppendLiteral(sql, v)
	}
	for _, piece := range pieces[:len(pieces)-1] {
		if sql, err = c.quoting.AppendLiteral(append(sql, piece...), v); err != nil {
			return nil, err
		}
	}
	return append(sql, pieces[len(pieces)-1]...), nil
}

// Unstage implements db.Conn.
func (c *Conn) Unstage() {
	if c.tainted && len(c.pending) == 0 {
		c.wipe() // which drops them all
	}
	if c.yieldRoom() != nil || c.staged == nil {
		return
	}
	drop := "DROP TEMPORARY TABLE IF EXISTS " + strings.Join(c.staged, ", ")
	c.staged = nil
	// Few sessions are read-only, and the override costs two more round trips.
	if c.exec(drop) != nil && c.under(c.writable(), func() error { return c.exec(drop) }) != nil {
		c.Close()
	}
}
