package mysql

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"riffle/engine/mysql/backend"
	"riffle/internal/catalog"
	"riffle/internal/db"
)

// plainName is one that SHOW GRANTS spells alike in every character set and mode.
var plainName = regexp.MustCompile(`^\w+$`)

// FeedAccess counts the columns that the session may select. A trial SELECT could be fooled by a temporary table.
// Grants on columns never amount to the whole table, since its changes may hold columns that it has lost.
func (*Engine) FeedAccess(reader db.Conn, cat *catalog.Catalog, tables []db.FedTable, isAdmin bool) (db.FeedAccess, error) {
	access := db.FeedAccess{Owner: isAdmin}
	if isAdmin {
		return access, nil
	}
	grants, err := db.Strings(reader, "SHOW GRANTS")
	if err != nil {
		return access, err
	}
	for _, table := range tables {
		known := cat.Tables[table.Name]
		if known == nil {
			continue
		}
		rows, err := backend.List(reader, "/*M! SET STATEMENT "+backend.AllWarnings+" FOR */ SELECT count(*) FROM information_schema.columns"+
			" WHERE table_schema = "+textLiteral(table.Name.Schema)+" AND table_name = "+textLiteral(table.Name.Name)+
			" AND FIND_IN_SET('select', privileges) LIMIT 1")
		if err != nil {
			return access, err
		}
		byColumns := slices.ContainsFunc(grants, func(grant []string) bool { return grantsColumns(grant[0], table.Name.Name) })
		if readable, _ := strconv.Atoi(rows[0][0]); readable >= len(known.Columns) && !byColumns {
			access.Whole = append(access.Whole, table.Label)
		} else if readable > 0 {
			access.Part = append(access.Part, table.Label)
		}
	}
	return access, nil
}

// grantsColumns reports whether a line of SHOW GRANTS may give SELECT on some columns of a table of this name.
func grantsColumns(grant, table string) bool {
	grant = strings.ToLower(strings.NewReplacer("`", "", `"`, "").Replace(grant))
	return strings.HasPrefix(grant, "grant select (") && (!plainName.MatchString(table) || strings.Contains(grant, "."+strings.ToLower(table)+" to "))
}

const changedAt = "FROM_UNIXTIME(micros * 0.000001) AS changed_at"

// InlineChanges unpacks changes from a literal.
func (*Engine) InlineChanges(encoded string) string {
	return "SELECT seq, micros, table_name, operation, row_data, " + changedAt +
		" FROM JSON_TABLE(CONVERT(FROM_BASE64('" + encoded + "') USING utf8mb4), '$[*]' COLUMNS (" +
		"seq bigint PATH '$.seq', micros bigint PATH '$.micros', table_name varchar(130)" + exactText + " PATH '$.table_name', " +
		"operation varchar(6)" + exactText + " PATH '$.operation', row_data longtext" + exactText + " PATH '$.row_data' ERROR ON ERROR)) inline"
}

// WithLargeChange sends the row in pieces, as user variables. It fitted max_allowed_packet when it was recorded,
// but as a literal it may not.
func (*Engine) WithLargeChange(reader db.Conn, change db.Change, use func(query string) error) (err error) {
	const pieceBytes = 512 << 10
	var names []string
	for piece := range slices.Chunk([]byte(change.Row), pieceBytes) {
		name := fmt.Sprint("@riffle_piece_", len(names))
		if _, err = db.Exec(reader, "DO "+name+" := FROM_BASE64('"+base64.StdEncoding.EncodeToString(piece)+"')"); err != nil {
			break
		}
		names = append(names, name)
	}
	if err == nil {
		err = use(fmt.Sprintf("SELECT seq, micros, table_name, operation, CONVERT(CONCAT(%s) USING utf8mb4) COLLATE utf8mb4_bin AS row_data, %s"+
			" FROM (SELECT %d AS seq, %d AS micros, %s COLLATE utf8mb4_bin AS table_name, %s COLLATE utf8mb4_bin AS operation) inline",
			strings.Join(names, ", "), changedAt, change.Seq, change.Micros, textLiteral(change.Table), textLiteral(change.Operation)))
	}
	if names == nil {
		return err
	}
	_, clearErr := db.Exec(reader, "DO "+strings.Join(names, " := NULL, ")+" := NULL")
	return cmp.Or(err, clearErr)
}
