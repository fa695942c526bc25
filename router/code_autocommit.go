package router

import (
	"slices"
	"strings"

	"riffle/internal/sqlerr"
)

// misreadsAutocommit reports whether a function or trigger would find autocommit on, as it is on the shards, while the session has it off.
func (r *run) misreadsAutocommit() bool {
	return !r.txn.Autocommit() && slices.ContainsFunc(r.reach.Settings, func(name string) bool {
		return strings.HasSuffix(name, "autocommit") && !strings.HasPrefix(name, "@@global.")
	})
}

func refuseAutocommitRead() error {
	return sqlerr.Refuse("cannot run a function or trigger that reads @@autocommit while it is off",
		"Riffle keeps autocommit itself, and the shard would say that it is on", "pass @@autocommit as an argument, or turn it on and use BEGIN")
}
