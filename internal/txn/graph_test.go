package txn

import (
	"strings"
	"testing"

	"riffle/shardmap"
)

func TestVictims(t *testing.T) {
	type waits = map[backend][]backend
	// Transactions a, b and c have the backends 1, 2 and 3 on each of two shards; 9 belongs to no tagged one.
	for name, c := range map[string]struct {
		waits   waits
		victims string
	}{
		"two across shards":         {waits{{0, 1}: {{0, 2}}, {1, 2}: {{1, 1}}}, "b"},
		"three across shards":       {waits{{0, 1}: {{0, 2}}, {1, 2}: {{1, 3}}, {0, 3}: {{0, 1}}}, "c"},
		"through a stranger":        {waits{{0, 1}: {{0, 9}}, {0, 9}: {{0, 2}}, {1, 2}: {{1, 1}}}, "b"},
		"a bystander is spared":     {waits{{0, 1}: {{0, 2}}, {1, 2}: {{1, 1}}, {0, 3}: {{0, 2}}}, "b"},
		"a chain is no cycle":       {waits{{0, 1}: {{0, 2}}, {1, 2}: {{1, 3}}}, ""},
		"one shard ends its own":    {waits{{0, 1}: {{0, 2}}, {0, 2}: {{0, 1}}}, ""},
		"through a prepared branch": {waits{{0, 1}: {{0, 0}}, {1, 3}: {{1, 1}}}, "c"},
	} {
		g := waitGraph{c.waits, map[backend][]string{{0, 0}: {"c"}}, map[string][]backend{"c": {{0, 0}}}}
		tags := []string{"a", "b", "c"}
		for i, tag := range tags {
			for shard := range 2 {
				b := backend{shard, uint64(i + 1)}
				g.tags[b], g.members[tag] = []string{tag}, append(g.members[tag], b)
			}
		}
		victims := ""
		for _, tag := range tags {
			if g.isVictim(tag) {
				victims += tag
			}
		}
		if victims != c.victims {
			t.Errorf("%s: the victims are %q, want %q", name, victims, c.victims)
		}
	}
}

func FuzzParseBranch(f *testing.F) {
	m := &Manager{prefix: idPrefix("cluster"), instance: "abc", shards: []shardmap.Shard{
		{Slots: shardmap.Slots{{First: 0, Last: 511}}}, {Slots: shardmap.Slots{{First: 512, Last: 1023}}},
	}}
	ours := (&Session{m: m}).branchID(1, 0)
	if p, ok := m.parseBranch(ours); !ok || p.decider != 1 || p.shard != 0 {
		f.Fatalf("%s reads as %+v", ours, p)
	}
	for _, id := range []string{ours, strings.Replace(ours, "abc", "a'c", 1), idPrefix("other") + "abc-1-0-e8", ""} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		if _, ok := m.parseBranch(id); ok && (!strings.HasPrefix(id, m.prefix) || strings.ContainsAny(id, `'\`)) {
			t.Fatalf("%q was taken for one of ours", id)
		}
	})
}
