// Package mysql is all that Riffle knows of MySQL and MariaDB.
package mysql

import (
	"context"
	"net"

	"riffle/engine/mysql/backend"
	"riffle/engine/mysql/frontend"
	"riffle/engine/mysql/grammar"
	"riffle/internal/ast"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// Engine speaks to MySQL and MariaDB clients and shards.
type Engine struct {
	shards  backend.Dialer
	clients frontend.Registry
}

// New returns an engine for one cluster.
func New() *Engine { return &Engine{} }

// Dial implements db.Dialer.
func (e *Engine) Dial(ctx context.Context, target db.Target) (db.Conn, error) {
	return e.shards.Dial(ctx, target)
}

// Serve implements router.Engine.
func (e *Engine) Serve(socket net.Conn, host client.Host) {
	e.clients.Serve(socket, host, e.shards.Server())
}

// Command implements router.Engine.
func (*Engine) Command(st *sqltext.Statement, mode sqltext.Mode) (*ast.Command, error) {
	return grammar.Command(st, mode)
}

// StartupSettings implements txn.Engine.
func (*Engine) StartupSettings(startup []db.Setting) *db.Settings {
	return backend.StartupSettings(startup)
}
