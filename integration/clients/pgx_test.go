package clients

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"riffle/integration/testbed"
)

type pagedOrder struct {
	Amount int
	Cursor string
}

func pgxPage(ctx context.Context, conn *pgx.Conn, token string) ([]pagedOrder, error) {
	rows, _ := conn.Query(ctx, `SELECT amount, riffle_cursor() FROM orders WHERE riffle_after($1)
		ORDER BY created_at DESC LIMIT 20`, token)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[pagedOrder])
}

func TestPgx(t *testing.T) {
	compare(t, byBits, func(t *testing.T, _ testbed.Engine, url string, hasCursors bool) string {
		app := pgxApp{t: t, ctx: t.Context(), conn: must(pgx.Connect(t.Context(), url))(t)}
		defer func() { check(t, app.conn.Close(app.ctx)) }()
		app.migrate()
		app.insert()
		app.read()
		app.walk(hasCursors)
		app.rollBack()
		return app.String()
	}, testbed.Postgres)
}

type pgxApp struct {
	t    *testing.T
	ctx  context.Context
	conn *pgx.Conn
	transcript
}

func collect[T any](a *pgxApp, sql string, args ...any) []T {
	a.t.Helper()
	rows, _ := a.conn.Query(a.ctx, sql, args...)
	return must(pgx.CollectRows(rows, pgx.RowTo[T]))(a.t)
}

func (a *pgxApp) exec(sql string, args ...any) string {
	a.t.Helper()
	return must(a.conn.Exec(a.ctx, sql, args...))(a.t).String()
}

func (a *pgxApp) migrate() {
	a.exec("SELECT pg_advisory_lock($1)", 7)
	check(a.t, pgx.BeginFunc(a.ctx, a.conn, func(pgx.Tx) error {
		a.exec(`CREATE TABLE schema_version (version int NOT NULL);
			CREATE TYPE status AS ENUM ('new', 'paid');
			CREATE TABLE users (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text);
			CREATE TABLE orders (id bigserial PRIMARY KEY, user_id bigint REFERENCES users, amount int, status status, created_at timestamptz)`)
		a.exec("INSERT INTO schema_version SELECT $1 WHERE 0 = (SELECT count(*) FROM schema_version)", 1)
		return nil
	}))
	a.show("unlocked", collect[bool](a, "SELECT pg_advisory_unlock($1)", 7))
	a.conn.TypeMap().RegisterTypes(must(a.conn.LoadTypes(a.ctx, []string{"status", "_status"}))(a.t))
}

func (a *pgxApp) insert() {
	var users []int64
	for i := range userCount {
		users = append(users, collect[int64](a, "INSERT INTO users (name) VALUES ($1) RETURNING id", fmt.Sprint("user", 10+i))...)
	}
	var batch pgx.Batch
	orders := make([]int64, orderCount)
	for i := range orders {
		batch.Queue("INSERT INTO orders (user_id, amount, status, created_at) VALUES ($1, $2, $3, $4) RETURNING id",
			users[ownerOf(i)], i, []string{"new", "paid"}[i%2], createdAt(i)).QueryRow(func(row pgx.Row) error { return row.Scan(&orders[i]) })
	}
	check(a.t, a.conn.SendBatch(a.ctx, &batch).Close())
	for _, id := range orders {
		a.show("id", collect[string](a, "SELECT name || ' ' || amount FROM orders o JOIN users u ON u.id = user_id WHERE o.id = $1", id))
	}
}

const newestAmounts = "SELECT amount FROM orders ORDER BY created_at DESC"

func (a *pgxApp) read() {
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe,
		pgx.QueryExecModeDescribeExec, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		a.show("page by offset", collect[int](a, newestAmounts+" LIMIT $1 OFFSET $2", mode, 7, 7*int(mode)))
		a.show("count", collect[int](a, "SELECT count(*) FROM orders WHERE status = $1 AND created_at > $2", mode, "paid", createdAt(1)))
	}
	a.show("eager", collect[[]string](a, `SELECT array_agg(status ORDER BY amount) FROM users u JOIN orders ON user_id = u.id
		WHERE status = ANY($1) GROUP BY u.id ORDER BY name LIMIT 6`, []string{"new", "paid"}))
	a.show("streamed", collect[time.Time](a, "SELECT created_at FROM orders ORDER BY status, amount"))
}

func (a *pgxApp) walk(hasCursors bool) {
	for n, token := 0, ""; n < 4; n++ {
		var amounts []int
		if hasCursors {
			for _, order := range must(pgxPage(a.ctx, a.conn, token))(a.t) {
				amounts, token = append(amounts, order.Amount), order.Cursor
			}
		} else {
			amounts = collect[int](a, newestAmounts+" LIMIT 20 OFFSET $1", 20*n)
		}
		a.show("pages by cursor", amounts)
	}
}

func (a *pgxApp) rollBack() {
	tx := must(a.conn.BeginTx(a.ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}))(a.t)
	nested := must(tx.Begin(a.ctx))(a.t)
	a.show(a.exec("DELETE FROM orders"))
	check(a.t, nested.Rollback(a.ctx))
	a.show(a.exec("UPDATE orders SET amount = $1", 0))
	check(a.t, tx.Rollback(a.ctx))
	var batch pgx.Batch
	batch.Queue("UPDATE orders SET amount = -1")
	batch.Queue("INSERT INTO orders (user_id) VALUES (999999)")
	a.show("a batch fails whole", a.conn.SendBatch(a.ctx, &batch).Close(), collect[int](a, newestAmounts))
}
