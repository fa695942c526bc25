// Package backend connects to Postgres shards.
package backend

import (
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/xdg-go/stringprep"

	"riffle/engine/postgres/schema"
	"riffle/internal/db"
	"riffle/internal/netbuf"
	"riffle/internal/sqlerr"
)

// sideTimeout bounds the work done on short connections of Riffle's own: cancels and look-ups of types.
const sideTimeout = 5 * time.Second

// Dialer opens the connections of one cluster, and holds what they share. The zero value is ready.
type Dialer struct {
	names registry
	// variables are the custom settings that stored functions assign. A server cannot list those that are set.
	variables atomic.Pointer[[]string]
	texts     schema.Texts
}

// Dial connects and logs in.
func (d *Dialer) Dial(ctx context.Context, target db.Target) (db.Conn, error) {
	d.names.meet(target)
	c, err := d.dial(ctx, target)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (d *Dialer) dial(ctx context.Context, target db.Target) (*Conn, error) {
	config, err := pgconn.ParseConfig(target.URL)
	if err != nil {
		return nil, sqlerr.BadURL(target.Shard, err)
	}
	if target.Login.User != "" {
		config.User, config.Password = target.Login.User, target.Login.Password
	}
	dropInherited(config.RuntimeParams, target.URL)
	config.RuntimeParams["client_encoding"] = "UTF8"
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := dial(ctx, network, address)
		return netbuf.BeneathTLS(socket), err
	}
	login, err := connectWithPassword(ctx, config)
	if err != nil {
		return nil, dialError(err)
	}
	defaults, err := login.Exec(ctx, loginDefaultsSQL).ReadAll()
	if err == nil {
		err = login.SyncConn(ctx)
	}
	if err != nil {
		_ = login.Close(ctx)
		return nil, dialError(err)
	}
	taken, err := login.Hijack()
	if err != nil {
		_ = login.Close(ctx)
		return nil, err
	}
	taken.Frontend = nil // its buffers are no longer needed
	c := &Conn{dialer: d, target: target, login: taken, net: netbuf.New(taken.Conn), status: taken.TxStatus}
	taken.Conn = c.net.Socket()
	c.session.known, c.session.loginDefaults = true, string(defaults[0].Rows[0][0])
	c.net.TimeWaits(&c.usage.Waited)
	return c, nil
}

// loginDefaultsSQL lists the settings that ALTER ROLE and ALTER DATABASE give the session, but for those that change no answer.
const loginDefaultsSQL = `SELECT pg_catalog.array_agg(item ORDER BY setrole <> 0, setdatabase <> 0, item)
FROM pg_catalog.pg_db_role_setting, pg_catalog.unnest(setconfig) item
WHERE setdatabase IN (0, (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()))
AND setrole IN (0, (SELECT oid FROM pg_catalog.pg_roles WHERE rolname = SESSION_USER))
AND pg_catalog.split_part(item, '=', 1) !~ '^(application_name|client_min_messages|log_[^.]*|enable_[^.]*|jit[^.]*|[^.]*(_timeout|_mem|_cost|_per_gather))$'`

// LoginDefaults implements db.Conn.
func (c *Conn) LoginDefaults() string { return c.session.loginDefaults }

// connectWithPassword spells the password as the server has stored it. Under SCRAM that is SASLprep's spelling, in which ² is 2,
// and pgconn's own differs. The older methods take it as it is.
func connectWithPassword(ctx context.Context, config *pgconn.Config) (*pgconn.PgConn, error) {
	if prepared, err := stringprep.SASLprep.Prepare(config.Password); err == nil && prepared != config.Password {
		forSCRAM := config.Copy()
		forSCRAM.Password = prepared
		if login, err := pgconn.ConnectConfig(ctx, forSCRAM); !sqlerr.Is(dialError(err), sqlerr.WrongPassword) {
			return login, err
		}
	}
	return pgconn.ConnectConfig(ctx, config)
}

// dropInherited removes the settings that pgconn takes from the environment. They are meant for the
// shell's own psql, and would change what every client of this Riffle reads and writes.
func dropInherited(settings map[string]string, address string) {
	var given url.Values
	if parsed, err := url.Parse(address); err == nil {
		given = parsed.Query()
	}
	for name, variable := range map[string]string{"timezone": "PGTZ", "options": "PGOPTIONS", "application_name": "PGAPPNAME"} {
		if !given.Has(name) && settings[name] == os.Getenv(variable) {
			delete(settings, name)
		}
	}
}

// dialError tells a refused login from a server that is starting, stopping or out of reach.
func dialError(err error) error {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || strings.HasPrefix(refusal.Code, "57") {
		return err
	}
	return &sqlerr.Error{SQLState: refusal.Code, Message: refusal.Message, Cause: refusal.Detail, Hint: refusal.Hint}
}
