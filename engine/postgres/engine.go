// Package postgres is everything that Riffle knows about Postgres: the wire protocol towards
// clients and towards shards, the system catalogs, the data types and the SQL dialect.
package postgres

// Engine serves Postgres clients and dials Postgres shards. It is safe for concurrent use.
type Engine struct{}

// New returns the engine for one cluster.
func New() *Engine { return &Engine{} }
