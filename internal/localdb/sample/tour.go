package sample

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"riffle/internal/localdb"
)

const (
	outsideRange = "42501"
	shownWidth   = 27 // longer values, which are cursors, are cut short for display
)

// ClientCommand returns a shell command that opens the engine's own client on the shop at host:port.
func ClientCommand(engine, address string) string {
	if engine == localdb.Postgres {
		return "psql " + localdb.URL(engine, address, localdb.Database)
	}
	host, port, _ := strings.Cut(address, ":")
	return fmt.Sprintf("mysql -h %s -P %s -u %s -p%s %s", host, port, localdb.User, localdb.Password, localdb.Database)
}

// Tour shows paging on a Riffle that serves the shop: a merged page, the page
// after its cursor, and a cursor rejected outside its range.
func (s Shop) Tour(ctx context.Context, out io.Writer, address string) (err error) {
	pool, err := localdb.Open(address)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pool.Close()) }()
	t := tour{pool: pool, out: out}

	cursor, err := t.page(ctx, "1. The newest orders of all shards, merged into one page.", "", "")
	if err != nil {
		return err
	}
	if _, err = t.page(ctx, "2. The page after the last row's cursor.", "", cursor); err != nil {
		return err
	}
	oneUser := fmt.Sprintf("user_id = %d AND ", s.UserID(1))
	if cursor, err = t.page(ctx, "3. One user's orders. These cursors cover that user's slot alone.", oneUser, ""); err != nil {
		return err
	}
	_, refusal := t.page(ctx, "4. That cursor on everyone's orders is rejected before any shard is asked.", "", cursor)
	if sqlState(refusal) != outsideRange {
		return errors.Join(fmt.Errorf("the cursor was not rejected with SQLSTATE %s", outsideRange), refusal)
	}
	_, err = fmt.Fprintf(out, "   %v\n", refusal)
	return err
}

type tour struct {
	pool *sql.DB
	out  io.Writer
}

// page prints a statement and its rows, and returns the last row's cursor.
func (t tour) page(ctx context.Context, title, filter, after string) (cursor string, err error) {
	statement := func(token string) string {
		return "SELECT id, riffle_slot(id) AS slot, amount, created_at, riffle_cursor() FROM orders\n" +
			"   WHERE " + filter + "riffle_after('" + token + "') ORDER BY created_at DESC LIMIT 5"
	}
	if _, err := fmt.Fprintf(t.out, "\n%s\n\n   %s;\n\n", title, statement(shorten(after))); err != nil {
		return "", err
	}
	rows, err := t.pool.QueryContext(ctx, statement(after))
	if err != nil {
		return "", err
	}
	defer rows.Close() //nolint:errcheck // rows.Err reports it

	lines := "   id\tslot\tamount\tcreated_at\triffle_cursor\n"
	for rows.Next() {
		var id, slot, amount, created string
		if err := rows.Scan(&id, &slot, &amount, &created, &cursor); err != nil {
			return "", err
		}
		lines += "   " + strings.Join([]string{id, slot, amount, created, shorten(cursor)}, "\t") + "\n"
	}
	if err := rows.Err(); err != nil {
		return "", err
	}
	table := tabwriter.NewWriter(t.out, 0, 0, 2, ' ', 0)
	_, err = io.WriteString(table, lines)
	return cursor, errors.Join(err, table.Flush())
}

func shorten(text string) string {
	if len(text) <= shownWidth {
		return text
	}
	return text[:shownWidth-1] + "…"
}

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return string(e.SQLState[:])
	}
	return ""
}
