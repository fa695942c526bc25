package sample

import (
	"strconv"
	"strings"
	"testing"

	"riffle/shardmap"
)

func TestPartsHoldEachOrderWhereRiffleLooksForIt(t *testing.T) {
	layout, err := shardmap.ParseLayout(shardmap.DefaultLayout)
	if err != nil {
		t.Fatal(err)
	}
	shop := Shop{Orders: 50_000, Scattered: true} // enough users to reach every slot
	for _, shards := range []int{1, 3, 7} {
		slots, err := shardmap.New(layout, make([]shardmap.Shard, shards), nil)
		if err != nil {
			t.Fatal(err)
		}
		ids, times := map[string]bool{}, map[string]bool{}
		for shard := range shards {
			for line := range shop.orderLines(Part{shard, shards}, shard%2 == 0) {
				columns := strings.Split(string(line), "\t")
				ids[columns[0]], times[columns[5]] = true, true
				for _, column := range columns[:2] {
					id, err := strconv.ParseInt(column, 10, 64)
					if err != nil || slots.ShardOf(layout.Slot(id)) != shard || ShardOf(id, shards) != shard {
						t.Fatalf("%q is on shard %d of %d: %v", line, shard, shards, err)
					}
				}
			}
		}
		if len(ids) != shop.Orders || len(times) != shop.Orders {
			t.Errorf("%d shards hold %d ids and %d times, want %d of each", shards, len(ids), len(times), shop.Orders)
		}
	}
}
