package router

import (
	"riffle/internal/ast"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

func (s *session) explain(*ast.Command, []db.Value, client.Options) (db.Rows, error) {
	return nil, sqlerr.Refuse("cannot explain a statement", "Riffle does not show plans", "run EXPLAIN on a shard")
}
