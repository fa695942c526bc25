package config

import (
	"fmt"
	"reflect"
)

// CanBecome says why a running Riffle cannot take another config, if so.
func (c *Config) CanBecome(next *Config) error {
	for _, fixed := range []struct {
		what string
		same bool
	}{
		{"`engine`", c.Engine == next.Engine},
		{"`listen`", c.Listen == next.Listen},
		{"`metrics`", c.Metrics == next.Metrics},
		{"`ids`", c.IDs.Layout == next.IDs.Layout && c.IDs.Epoch.Equal(next.IDs.Epoch)},
		{"the shards' names, order or slots", reflect.DeepEqual(c.Map.Shards, next.Map.Shards)},
		{"the user or the database of the shard URLs", c.Admin.Name == next.Admin.Name && c.Database == next.Database},
		{"`tables`", reflect.DeepEqual(c.Map.Tables, next.Map.Tables)},
		{"`memory`", c.Memory == next.Memory},
		{"`feed`", reflect.DeepEqual(c.Feed, next.Feed)},
		{"`once`", c.Once == next.Once},
		{"`shard_timeout`", c.ShardTimeout == next.ShardTimeout},
	} {
		if !fixed.same {
			return fmt.Errorf("a change of %s needs a restart", fixed.what)
		}
	}
	return nil
}
