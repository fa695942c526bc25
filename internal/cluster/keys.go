package cluster

import (
	"slices"
	"time"

	"riffle/cursor"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// maxKeys bounds the record, which every Riffle reads after each change of the schema.
const maxKeys = 1000

// RotateKeys makes every Riffle seal cursors with a new key, and returns how many keys still open them.
// All learn to open with it before any seals with it, so no cursor is rejected meanwhile.
func (c *Cluster) RotateKeys(cancelled <-chan struct{}) (int, error) {
	key := cursor.NewKey()
	return c.changeKeys(cancelled,
		func(keys [][]byte) [][]byte { return append(slices.Clip(keys), key[:]) },
		func(keys [][]byte) [][]byte { return slices.Concat(keys[len(keys)-1:], keys[:len(keys)-1]) },
	)
}

// DropOldKeys makes every Riffle reject the cursors of all keys but the current one, and returns how many keys are left.
func (c *Cluster) DropOldKeys(cancelled <-chan struct{}) (int, error) {
	return c.changeKeys(cancelled, func(keys [][]byte) [][]byte { return keys[:1] })
}

// changeKeys publishes each step, and waits until no Riffle relies on the one before.
// It needs all shards, lest a Riffle start from one that has missed the change.
func (c *Cluster) changeKeys(cancelled <-chan struct{}, steps ...func(keys [][]byte) [][]byte) (count int, err error) {
	for shard := range c.shards {
		if err := c.Verified(shard); err != nil {
			return 0, err
		}
	}
	err = c.AdminUnless(cancelled, 0, func(conn db.Conn) error {
		return c.locked(conn, startLock, func() error {
			for _, step := range steps {
				if count, err = c.publishKeys(conn, step); err != nil {
					return err
				}
				time.Sleep(Lease)
			}
			return nil
		})
	})
	return count, err
}

func (c *Cluster) publishKeys(first db.Conn, change func(keys [][]byte) [][]byte) (count int, err error) {
	next, err := c.readRecord(c.shards[0], first)
	if err == nil {
		next, err = c.learn(next)
	}
	if err != nil {
		return 0, err
	}
	next.Keys = change(next.Keys)
	next.Revision++
	if len(next.Keys) > maxKeys {
		return 0, sqlerr.New(sqlerr.PastLimit, "the cluster has %d cursor keys already", maxKeys).WithHint("call riffle_drop_old_keys() first")
	}
	// The first shard goes first: the next change, even after this one has failed, starts from its record.
	if _, err := c.writeRecord(c.shards[0], first, next); err != nil {
		return 0, err
	}
	if err := c.inParallel(func(s *shard) error {
		return c.lend(s.index, func(conn db.Conn) error {
			_, err := c.writeRecord(s, conn, next)
			return err
		})
	}); err != nil {
		return 0, err
	}
	if _, err := c.learn(next); err != nil {
		return 0, err
	}
	return len(next.Keys), c.announce(raised)
}
