package mysql

import (
	"slices"
	"strings"

	"riffle/engine/mysql/grammar"
	"riffle/engine/mysql/wire"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

func keyCharset(column *catalog.Column) string {
	if strings.Contains(column.Type, "binary") {
		return "binary"
	}
	return "utf8mb4"
}

// KeyText implements sqlrewrite.Dialect.
func (*Engine) KeyText(expr string, column *catalog.Column) string {
	return "HEX(CONVERT(" + expr + " USING " + keyCharset(column) + "))"
}

// KeyLiteral implements sqlrewrite.Dialect.
func (*Engine) KeyLiteral(key []byte, column *catalog.Column) string {
	return string(wire.AppendBytesLiteral(nil, keyCharset(column), key))
}

// AssignedText implements sqlrewrite.Dialect. MySQL gives a time that is assigned to a string no fraction.
func (*Engine) AssignedText(param db.Value, mode sqltext.Mode) []byte {
	if mode.Maria || !param.Binary || param.Data == nil || param.Type != wire.Time && param.Type != wire.DateTime {
		return nil
	}
	return wire.MomentOf(param).AppendText(nil, param.Type, 0)
}

// ComputedDigits implements sqlrewrite.Dialect. Only JSON and dynamic columns take a decimal unrounded.
func (*Engine) ComputedDigits(expr string, mode sqltext.Mode) string {
	if !mode.Maria {
		return "NULLIF(CAST(JSON_EXTRACT(JSON_ARRAY(" + expr + "), '$[0]') AS CHAR(90)), 'null')"
	}
	digits := func(number string) string {
		return "SUBSTRING_INDEX(SUBSTRING_INDEX(COLUMN_JSON(COLUMN_CREATE(1, " + number + ")), ':', -1), '}', 1)"
	}
	// A dynamic column drops a NULL, and the decimals of a zero.
	return "CAST(CASE " + digits(expr) + " WHEN '{' THEN NULL WHEN '0' THEN REPLACE(" + digits("("+expr+") + 1") + ", '1', '0') ELSE " +
		digits(expr) + " END AS CHAR(90))"
}

// Checksum implements sqlrewrite.Dialect. Each value is hashed first, since together they could pass max_allowed_packet.
func (*Engine) Checksum(exprs []string) string {
	hashes := "COALESCE(SHA2(" + strings.Join(exprs, ", 256), ''), COALESCE(SHA2(") + ", 256), '')"
	return "CAST(CONV(LEFT(SHA2(CONCAT_WS(',', " + hashes + "), 256), 15), 16, 10) AS SIGNED)"
}

// ZoneQuery implements router.Engine. It reads a time in winter and one in summer.
func (*Engine) ZoneQuery() string {
	return "SELECT CAST(CONCAT(UNIX_TIMESTAMP('2025-01-01'), UNIX_TIMESTAMP('2025-07-01')) AS BINARY) LIMIT 1"
}

// PinClock implements router.Engine.
func (*Engine) PinClock(conns []db.Conn, settings *db.Settings) (unpin func(), err error) {
	if slices.ContainsFunc(settings.Changed, func(s db.Setting) bool { return s.Name == "timestamp" }) {
		return func() {}, nil
	}
	now, err := db.Strings(conns[0], "SELECT CAST(@@timestamp AS DECIMAL(20,6)) LIMIT 1")
	if err != nil {
		return nil, err
	}
	unpin = func() {
		for _, conn := range conns {
			if _, err := db.Exec(conn, "SET timestamp = DEFAULT"); err != nil {
				conn.Close()
			}
		}
	}
	for _, conn := range conns {
		if _, err := db.Exec(conn, "SET timestamp = "+now[0][0]); err != nil {
			unpin()
			return nil, err
		}
	}
	return unpin, nil
}

// Restamp has nothing to do after PinClock.
func (*Engine) Restamp([]db.Conn, catalog.Name, *catalog.Column) error { return nil }

// ReadSetting implements router.Engine. The name is that of a system variable, as stored code has spelt it.
func (*Engine) ReadSetting(conn db.Conn, name string) ([]byte, error) {
	rows, err := db.Strings(conn, "SELECT HEX(QUOTE("+name+")) LIMIT 1")
	if err != nil {
		return nil, err
	}
	return []byte(rows[0][0]), nil
}

// EmptySetting implements router.Engine. Every variable has a value.
func (*Engine) EmptySetting(db.Conn, string) {}

// LockCopies implements router.Engine. A write reads the latest rows, and waits for those that are yet to commit.
func (*Engine) LockCopies(catalog.Name, bool) string { return "" }

// LockRows implements router.Engine. A scan of another index would leave the rows' other columns free to change.
func (e *Engine) LockRows(table catalog.Name, exclusive bool) string {
	scan := "SELECT count(*) FROM " + e.QuoteTable(table) + " USE INDEX () LIMIT 1"
	if exclusive {
		return scan + " FOR UPDATE"
	}
	return scan + " LOCK IN SHARE MODE"
}

// LastDrawn implements router.Engine. No column draws on a sequence.
func (*Engine) LastDrawn(db.Conn, catalog.Name) (value int64, known bool) { return 0, false }

// Claim implements router.Engine. Latest waits for the rows that others have written.
func (*Engine) Claim(db.Conn, string, []int64) error { return nil }

// HidesWriters implements router.Engine.
func (*Engine) HidesWriters(db.Conn, string) (bool, error) { return false, nil }

// AwaitRivals implements router.Engine.
func (*Engine) AwaitRivals(_, _ db.Conn, _ *catalog.Table, _ string) (doubt, err error) {
	return nil, nil
}

// Unhidden implements router.Engine. Latest misses no row.
func (*Engine) Unhidden(string, string) []string { return nil }

// MarkWrites implements router.Engine. An upsert may meet a row any number of times.
func (*Engine) MarkWrites(db.Conn) (mark int64, end string, err error) { return 0, "", nil }

// UnlessMarked implements sqlrewrite.Dialect.
func (*Engine) UnlessMarked(_, _ string) (before, after string) { return "", "" }

// NoteSetting implements sqlrewrite.Dialect. No function sets a variable by its name.
func (*Engine) NoteSetting(_, _ string) string { return "" }

// DefaultStorage implements router.Engine.
func (*Engine) DefaultStorage(conn db.Conn) (string, error) {
	rows, err := db.Strings(conn, "SELECT CAST(@@default_storage_engine AS BINARY) LIMIT 1")
	if err != nil {
		return "", err
	}
	return grammar.ForeignStorage(rows[0][0]), nil
}

// RowInfo implements router.Engine.
func (*Engine) RowInfo(affected int64, ignores bool) string {
	switch {
	case affected == 0 && ignores:
		return "Records: 1  Duplicates: 1  Warnings: 1"
	case affected > 1:
		return "Records: 1  Duplicates: 1  Warnings: 0"
	}
	return "Records: 1  Duplicates: 0  Warnings: 0"
}
