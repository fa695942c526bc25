package router

import (
	"riffle/internal/db"
	"riffle/internal/txn"
)

func (r *run) write() (db.Rows, error) { return r.route(0, txn.Write) }
