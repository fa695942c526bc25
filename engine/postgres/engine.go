// Package postgres is everything that Riffle knows about Postgres: the wire protocol towards
// clients and towards shards, the system catalogs, the data types and the SQL dialect.
package postgres

import (
	"context"
	"net"

	"riffle/engine/postgres/backend"
	"riffle/engine/postgres/frontend"
	"riffle/engine/postgres/grammar"
	"riffle/internal/ast"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// Engine serves Postgres clients and dials Postgres shards. It is safe for concurrent use.
type Engine struct {
	dialer backend.Dialer
	server frontend.Server
}

// New returns the engine for one cluster.
func New() *Engine { return &Engine{} }

// Serve speaks to one client until it leaves.
func (e *Engine) Serve(socket net.Conn, host client.Host) { e.server.Serve(socket, host) }

// Dial connects to a shard.
func (e *Engine) Dial(ctx context.Context, target db.Target) (db.Conn, error) {
	return e.dialer.Dial(ctx, target)
}

// Command classifies a statement that Riffle does not plan, or refuses it.
func (*Engine) Command(st *sqltext.Statement, mode sqltext.Mode) (*ast.Command, error) {
	return grammar.Command(st, mode)
}

// StartupSettings gives the settings to adopt for what a client asked for at login.
func (*Engine) StartupSettings(startup []db.Setting) *db.Settings {
	return backend.StartupSettings(startup)
}
