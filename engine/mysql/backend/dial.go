// Package backend is Riffle's side of a connection to a MySQL or MariaDB shard.
package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
	"riffle/internal/netbuf"
	"riffle/internal/sqlerr"
)

// Dialer opens connections to the shards of one cluster. Its zero value is ready.
type Dialer struct {
	server atomic.Pointer[wire.Server]
	// storedVariables are the user variables that routines and triggers name.
	storedVariables atomic.Pointer[[]string]
}

// Server says what the shards are, or is nil until one was reached.
func (d *Dialer) Server() *wire.Server { return d.server.Load() }

// Dial implements db.Dialer.
func (d *Dialer) Dial(ctx context.Context, target db.Target) (db.Conn, error) {
	c, err := d.connect(ctx, target)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, c.Close)
	if err = c.readDefaults(); err == nil && c.server.Maria {
		c.server.Charsets, err = d.charsets(c)
	}
	if !stop() || err != nil {
		c.Close()
		if sqlerr.Is(err, sqlerr.ShardDown) || err == nil {
			return nil, fmt.Errorf("starting a session: %v", cmp.Or(ctx.Err(), err))
		}
		return nil, err
	}
	if server := c.server; target.First {
		d.server.Store(&server)
	} else {
		d.server.CompareAndSwap(nil, &server)
	}
	return c, nil
}

// charsets gives wire.Server.Charsets, which only the first connection asks for.
func (d *Dialer) charsets(c *Conn) (map[uint64]string, error) {
	if known := d.Server(); known != nil {
		return known.Charsets, nil
	}
	rows, err := c.table(fmt.Sprintf("SELECT id, character_set_name FROM information_schema.collation_character_set_applicability WHERE id > %d"+noLimit,
		wire.LastSharedCollation))
	charsets := make(map[uint64]string, len(rows))
	for _, row := range rows {
		id, _ := strconv.ParseUint(row[0], 10, 64) // it is a number
		charsets[id] = row[1]
	}
	return charsets, err
}

// connect logs in, and does no more.
func (d *Dialer) connect(ctx context.Context, target db.Target) (*Conn, error) {
	to, err := parseAddress(target.URL)
	if err != nil {
		return nil, sqlerr.BadURL(target.Shard, err)
	}
	if target.Login.User != "" {
		to.user, to.password = target.Login.User, target.Login.Password
	}
	socket, err := new(net.Dialer).DialContext(ctx, to.network, to.host)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	greeted := &handshake{Conn: netbuf.BeneathTLS(socket), exposed: to.tls == nil && to.network == "tcp"}
	session, err := logIn(ctx, greeted, to, target.Login.Options)
	if !stop() || err != nil {
		_ = socket.Close()
		return nil, loginError(cmp.Or(ctx.Err(), err))
	}
	c := &Conn{
		dialer: d, target: target, database: to.database, socket: socket, id: session.GetConnectionID(), opened: time.Now(),
		server:   wire.ParseServer(session.GetServerVersion()),
		stream:   wire.Stream{Conn: netbuf.New(pastHandshake(session.Conn.Conn))},
		defaults: defaults{maxPacket: 1 << 20},
	}
	if greeted.maria && !c.server.Maria {
		c.Close()
		return nil, sqlerr.New(sqlerr.ConfigError, "shard %s is MariaDB, but gives its version as %s", target.Shard, c.server.Banner).
			Because("Riffle would write MySQL's SQL for it").WithHint("remove the server's `version` option")
	}
	c.stream.TimeWaits(&c.usage.Waited)
	return c, nil
}

var errNotMySQL = errors.New("the server does not speak the MySQL protocol")

func logIn(ctx context.Context, socket net.Conn, to address, options uint32) (session *client.Conn, err error) {
	defer func() {
		// The library slices a greeting without checking its length.
		if recover() != nil {
			err = errNotMySQL
		}
	}()
	dial := func(context.Context, string, string) (net.Conn, error) { return socket, nil }
	return client.ConnectWithDialer(ctx, to.network, to.host, to.user, to.password, to.database, dial, func(c *client.Conn) error {
		c.BufferSize = 1024
		c.SetAttributes(map[string]string{"program_name": "riffle"})
		c.SetTLSConfig(to.tls)
		c.UnsetCapability(proto.CLIENT_QUERY_ATTRIBUTES | proto.CLIENT_DEPRECATE_EOF)
		err := c.SetCollation(baseCollation)
		for _, capability := range []uint32{proto.CLIENT_MULTI_RESULTS &^ (options & wire.SingleResults), proto.CLIENT_PS_MULTI_RESULTS, proto.CLIENT_LOCAL_FILES,
			options & proto.CLIENT_FOUND_ROWS, options & proto.CLIENT_IGNORE_SPACE} {
			if capability != 0 {
				err = errors.Join(err, c.SetCapability(capability))
			}
		}
		return err
	})
}

func loginError(err error) error {
	refusal, ok := errors.AsType[*proto.MyError](err)
	if !ok || endsConnection(refusal.Code) {
		return err
	}
	return &sqlerr.Error{Code: refusal.Code, SQLState: cmp.Or(refusal.State, proto.DEFAULT_MYSQL_STATE), Message: refusal.Message}
}
