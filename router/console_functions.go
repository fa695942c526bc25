package router

import (
	"log/slog"
	"strconv"
	"strings"
	"time"

	"riffle/cursor"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
	"riffle/sqlrewrite"
)

func init() {
	type signature = sqlrewrite.ConsoleFunction
	const text, bigint, boolean = sqlrewrite.AsText, sqlrewrite.AsBigint, sqlrewrite.AsBoolean
	addFunction("riffle_shard", signature{Usage: "riffle_shard('orders', 42)", Args: []sqlrewrite.Cast{text, text}, Result: text, TakesKey: true},
		(*run).findShard)
	addFunction("riffle_describe_cursor", signature{Usage: "riffle_describe_cursor('AQ…')", Args: []sqlrewrite.Cast{text}, Result: text},
		(*run).describeCursor)
	addFunction("riffle_end_session", signature{Usage: "riffle_end_session(42)", Args: []sqlrewrite.Cast{bigint}, Result: boolean, Acts: true},
		(*run).endSession)
	addFunction("riffle_rotate_keys", signature{Usage: "riffle_rotate_keys()", Result: bigint, Acts: true},
		func(r *run, _ []db.Scalar) (string, error) {
			return r.changeKeys("rotated the cursor keys", r.proxy.cluster.RotateKeys)
		})
	addFunction("riffle_drop_old_keys", signature{Usage: "riffle_drop_old_keys()", Result: bigint, Acts: true},
		func(r *run, _ []db.Scalar) (string, error) {
			return r.changeKeys("dropped the old cursor keys", r.proxy.cluster.DropOldKeys)
		})
	addFunction("riffle_reset_statements", signature{Usage: "riffle_reset_statements()", Result: bigint, Acts: true},
		func(r *run, _ []db.Scalar) (string, error) { return strconv.Itoa(r.proxy.statements.reset()), nil })
}

const invalidArgument = sqlerr.BadCursor

func (r *run) findShard(args []db.Scalar) (string, error) {
	name := string(args[0].Bytes)
	table, key := r.request.KeyOf(name)
	if table == nil || table.View != "" && !table.Materialized {
		return "", sqlerr.New("42P01", "table %.200s does not exist", name).WithHint("pass a table's name, and then a value of its shard key")
	}
	placed := r.request.Schema.Placement(table)
	if placed == nil {
		return r.shardName(0), nil
	}
	if placed.Placement == shardmap.Reference {
		return "", sqlerr.New(invalidArgument, "%s is a reference table, which every shard holds whole", table.Name.Name)
	}
	slot, known := r.shardMap.KeySlot(placed.Placement, key, r.values.Portable(args[1]))
	if !known {
		return "", sqlerr.New(invalidArgument, "the value is not one of the shard key %s.%s", table.Name.Name, placed.Key).
			WithHint("pass a value of that column's type, and text in UTF-8")
	}
	return r.shardName(r.shardMap.ShardOf(slot)), nil
}

// cursorFacts leave out the sort key, which may hold columns that the cursor's own statement did not return.
type cursorFacts struct {
	Login     string     `json:"login"`
	ExpiresAt *time.Time `json:"expires_at"`
	Expired   bool       `json:"expired"`
	Slots     string     `json:"slots"`
	Shards    []string   `json:"shards"`
	Ordering  string     `json:"ordering"`
	SortKeys  int        `json:"sort_keys"`
}

func (r *run) describeCursor(args []db.Scalar) (string, error) {
	logins := []string{r.hello.User}
	if cfg := r.proxy.current(); r.isAdmin() {
		logins = append(logins, cfg.Admin.Name)
		for _, user := range cfg.Users {
			logins = append(logins, user.Name)
		}
	}
	for _, login := range logins {
		if contents, ok := r.proxy.cluster.Sealer().Inspect(args[0].Bytes, login); ok {
			document, err := asciiJSON(r.factsOf(login, contents))
			return string(document), err
		}
	}
	return "", sqlerr.New(sqlerr.BadCursor, "invalid cursor").Because("it is garbled, or was made for another login or with a key that has been dropped")
}

func (r *run) factsOf(login string, c cursor.Contents) cursorFacts {
	facts := cursorFacts{Login: login, Slots: c.Range.String(), Shards: r.shardNames(r.shardMap.AppendShards(nil, c.Range)),
		Ordering: strings.ToUpper(strconv.FormatUint(c.Ordering, 16)), SortKeys: len(c.Values)}
	if !c.Expires.IsZero() {
		facts.ExpiresAt, facts.Expired = new(c.Expires.UTC()), time.Now().After(c.Expires)
	}
	return facts
}

func (s *session) shardNames(shards []int) []string {
	names := make([]string, len(shards))
	for i, shard := range shards {
		names[i] = s.shardName(shard)
	}
	return names
}

func (r *run) endSession(args []db.Scalar) (string, error) {
	id, isNumber := shardmap.IntegerOf(args[0])
	if !isNumber {
		return "", sqlerr.New(invalidArgument, "a session's id is an integer").WithHint("take it from riffle.sessions")
	}
	for _, other := range r.proxy.clients.list() {
		if other.hello.ID == uint64(id) {
			slog.Info("ending a session", "session", other.hello.ID, "login", other.hello.User, "by", r.hello.User)
			other.disconnect(sqlerr.New("57P01", "terminating connection due to administrator command"))
			other.Cancel()
			return "1", nil
		}
	}
	return "0", nil
}

func (r *run) changeKeys(event string, change func(cancelled <-chan struct{}) (int, error)) (string, error) {
	var count int
	err := r.cancellably(func(cancelled <-chan struct{}) (err error) {
		count, err = change(cancelled)
		return err
	})
	if err == nil {
		slog.Info(event, "keys", count, "by", r.hello.User)
	}
	return strconv.Itoa(count), err
}
