package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"riffle/internal/config"
)

// CheckServers fails unless every shard whose URLs have changed can be reached by the new ones, and is the same shard.
func CheckServers(ctx context.Context, before, next *config.Config, engine Engine) error {
	changed := func(shard int) bool { return !slices.Equal(before.Shards[shard].URLs(), next.Shards[shard].URLs()) }
	if slices.EqualFunc(before.Shards, next.Shards, func(a, b config.Shard) bool { return slices.Equal(a.URLs(), b.URLs()) }) {
		return nil
	}
	e := Examine(ctx, next, engine)
	defer e.Close()
	for shard, err := range e.Failures {
		if err != nil && changed(shard) {
			return e.cluster.shards[shard].blame(err)
		}
	}
	recorded, misfits := e.Records()
	if recorded == nil && misfits == nil {
		return errors.New("the shard URLs lead to databases that Riffle has never used")
	}
	return cmp.Or(misfits...)
}
