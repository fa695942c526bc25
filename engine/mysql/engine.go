// Package mysql is all that Riffle knows of MySQL and MariaDB.
package mysql

// Engine speaks to MySQL and MariaDB clients and shards.
type Engine struct{}

// New returns an engine for one cluster.
func New() *Engine { return &Engine{} }
