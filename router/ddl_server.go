package router

import (
	"slices"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

func isOnServer(c *schemaChange) bool { return c.OnServer }

// onePerServer lists the first shard of each server. A second would wait for ever for the first one's change of what they share.
func (c *schemaChange) onePerServer() (shards []int, _ error) {
	var servers []string
	for _, shard := range c.allShards() {
		if err := c.proxy.cluster.Admin(shard, func(conn db.Conn) error {
			server, err := c.proxy.engine.ServerName(conn)
			if !slices.Contains(servers, server) {
				servers, shards = append(servers, server), append(shards, shard)
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	if len(shards) < len(c.allShards()) && (c.txn.InTransaction() || !c.options.Last || slices.ContainsFunc(c.steps, func(step *schemaChange) bool { return !step.OnServer })) {
		return nil, sqlerr.Refuse("cannot change a role or a database together with other work, since several shards share a server",
			"the other shards would not see the change before it commits", "send the statement by itself")
	}
	return shards, nil
}
