package shardmap

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"riffle/internal/catalog"
	"riffle/internal/db"
)

func testMap(t testing.TB, layout string, tables ...Table) *Map {
	l, err := ParseLayout(layout)
	if err != nil {
		t.Fatal(err)
	}
	m, err := New(l, []Shard{{Name: "a"}, {Name: "b"}, {Name: "c"}}, tables)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestSlotOfAnID(t *testing.T) {
	for _, c := range []struct {
		layout string
		id     int64
		slot   int
	}{
		{DefaultLayout, 5<<43 | 99, 5},
		{DefaultLayout, -1, 0},
		{DefaultLayout, math.MaxInt64, 1023},
		{"slot:10,time:41,worker:5,seq:7", 1000<<53 | 12345, 1000},
		{"Time:41, Slot:13, Seq:10", 1387263000<<23 | 1341<<10 | 905, 1341},
	} {
		if got := testMap(t, c.layout).Layout.Slot(c.id); got != c.slot {
			t.Errorf("%s: id %d has slot %d, want %d", c.layout, c.id, got, c.slot)
		}
	}
}

func TestBetweenHoldsEveryID(t *testing.T) {
	for _, text := range []string{DefaultLayout, "time:41,slot:13,seq:10", "seq:3,slot:2", "slot:2,seq:3"} {
		layout := testMap(t, text).Layout
		rapid.Check(t, func(t *rapid.T) {
			ids := rapid.SliceOfN(rapid.Int64(), 3, 3).Draw(t, "ids")
			slices.Sort(ids)
			if slot, set := layout.Slot(ids[1]), layout.Between(ids[0], ids[2]); !set.Contains(Slots{{slot, slot}}) {
				t.Fatalf("%s: slot %d is not in %s", text, slot, set)
			}
		})
	}
}

func FuzzParseLayout(f *testing.F) {
	for _, seed := range []string{DefaultLayout, "time:41,slot:13,seq:10", "slot:10,seq:54", "unused:1,slot:1,seq:1", "slot"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		l, err := ParseLayout(text)
		if err != nil {
			return
		}
		if again, err := ParseLayout(l.String()); err != nil || again.String() != l.String() || l.Slot(l.MaxID()) != l.SlotCount()-1 {
			t.Fatalf("%q reads as %s, whose last id has slot %d: %v", text, l, l.Slot(l.MaxID()), err)
		}
	})
}

func FuzzParseSlots(f *testing.F) {
	f.Add("0-255, 512,256")
	f.Fuzz(func(t *testing.T, text string) {
		if set, err := ParseSlots(text); err == nil {
			if again, err := ParseSlots(set.String()); err != nil || !slices.Equal(set, again) {
				t.Fatalf("%q reads as %s, then as %s: %v", text, set, again, err)
			}
		}
	})
}

func TestAppendShards(t *testing.T) {
	m, err := New(testMap(t, DefaultLayout).Layout, []Shard{{"a", Slots{{100, 199}}}, {"b", Slots{{0, 99}, {200, 1023}}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	dst := make([]int, 0, 2)
	if allocs := testing.AllocsPerRun(10, func() { dst = m.AppendShards(dst[:0], m.All()) }); allocs > 0 || !slices.Equal(dst, []int{0, 1}) {
		t.Errorf("got %v with %v allocations", dst, allocs)
	}
	if got := m.AppendShards([]int{7}, Slots{{99, 99}, {200, 200}}); !slices.Equal(got, []int{7, 1}) {
		t.Errorf("got %v", got)
	}
	if set := m.Shards[1].Slots; set.Count() != 924 || set.At(99) != 99 || set.At(100) != 200 {
		t.Errorf("%s is counted wrongly", set)
	}
}

func text(s string) db.Scalar { return db.Scalar{Kind: db.Text, Bytes: []byte(s)} }

// Rows lie where these slots say. If this test fails, mend the code, never the numbers.
func TestKeySlot(t *testing.T) {
	const none, uuidSlot = -1, 175
	m := testMap(t, DefaultLayout)
	integer, words, uuid := &catalog.Column{Class: catalog.Integer}, &catalog.Column{Class: catalog.Text}, &catalog.Column{Class: catalog.UUID}
	for _, c := range []struct {
		column *catalog.Column
		value  db.Scalar
		slot   int
	}{
		// XXH64 of "" is ef46db3751d8e999, and of "a", d24ec4f1a98c6e5b.
		{words, text(""), 0xef46 >> 6},
		{words, text("a"), 0xd24e >> 6},
		{words, text("a  "), 0xd24e >> 6},
		{&catalog.Column{Class: catalog.Text, Length: 1}, text("ab"), 0xd24e >> 6},
		{&catalog.Column{Class: catalog.Text, Folds: true}, text("a"), none},
		{words, db.Scalar{Kind: db.Integer}, none},
		{words, db.Scalar{Kind: db.Null}, none},
		{integer, db.Scalar{Kind: db.Integer, Int: 42}, 651},
		{integer, text(" +042 "), 651},
		{integer, text("42.0"), none},
		{integer, text("4_2"), none},
		{integer, text("9223372036854775808"), none},
		{uuid, text("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"), uuidSlot},
		{uuid, text("{A0EEBC999C0B-4EF8BB6D-6BB9-BD380A11}"), uuidSlot},
		{uuid, db.Scalar{Kind: db.UUID, Bytes: []byte("\xa0\xee\xbc\x99\x9c\x0b\x4e\xf8\xbb\x6d\x6b\xb9\xbd\x38\x0a\x11")}, uuidSlot},
		{uuid, text("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11-"), none},
		{uuid, text("a0eebc99"), none},
	} {
		if slot, ok := m.KeySlot(Hash, c.column, c.value); ok != (c.slot != none) || ok && slot != c.slot {
			t.Errorf("%q %d: got slot %d, %t; want %d", c.value.Bytes, c.value.Int, slot, ok, c.slot)
		}
	}
	key := text("8796093022208")
	if allocs := testing.AllocsPerRun(10, func() {
		if slot, ok := m.KeySlot(Bits, integer, key); slot != 1 || !ok {
			t.Errorf("got slot %d, %t", slot, ok)
		}
	}); allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestCheck(t *testing.T) {
	name := func(table string) catalog.Name { return catalog.Name{Schema: "public", Name: table} }
	m := testMap(t, DefaultLayout,
		Table{Name: catalog.Name{Name: "Users"}, Key: "ID", UniquePerShard: []string{"accepted"}},
		Table{Name: name("orders"), Key: "ref", ID: "id"},
		Table{Name: name("events"), Key: "word", Placement: Hash},
		Table{Name: name("countries"), Placement: Reference})
	unique := func(index string, columns ...string) func(*catalog.Table) {
		return func(t *catalog.Table) { t.Indexes = []catalog.Index{{Name: index, Columns: columns, Unique: true}} }
	}
	refer := func(column, target, to string) func(*catalog.Table) {
		return func(t *catalog.Table) {
			t.ForeignKeys = []catalog.ForeignKey{{Name: "fk", Columns: []string{column}, Table: name(target), References: []string{to}, Rewrites: true}}
		}
	}
	for i, c := range []struct {
		table  string
		change func(*catalog.Table)
		want   string
	}{
		{"users", unique("u", "word"), "unique_per_shard: [u]"},
		{"users", unique("accepted", "word"), ""},
		{"users", unique("u", "word", "id"), ""},
		{"users", unique("u", ""), "each shard alone"},
		{"orders", unique("u", "id"), ""},
		{"events", unique("u", "serial"), ""},
		{"countries", unique("u", "word"), ""},
		{"orders", refer("ref", "users", "id"), ""},
		{"orders", refer("word", "countries", "word"), ""},
		{"orders", refer("serial", "users", "id"), "another shard"},
		{"events", refer("word", "users", "id"), "another shard"},
		{"events", refer("word", "countries", "word"), "could change the shard key"},
		{"orders", func(t *catalog.Table) { refer("ref", "users", "id")(t); t.ForeignKeys[0].SetsDefault = true }, "could change the shard key"},
		{"users", func(t *catalog.Table) { refer("id", "orders", "serial")(t); t.ForeignKeys[0].Name = "accepted" }, "could change the shard key"},
		{"orders", func(t *catalog.Table) { t.Columns[2].DrawsSequence = true }, "draws on a sequence"},
		{"orders", func(t *catalog.Table) { t.Columns[0].DrawsSequence = true }, ""},
		{"orders", refer("ref", "settings", "id"), "reference: true"},
		{"settings", refer("ref", "users", "id"), "key: ref"},
		{"countries", refer("ref", "users", "id"), "only one has"},
		{"users", func(t *catalog.Table) { t.Columns[0].Max = math.MaxInt32 }, "too narrow"},
		{"orders", func(t *catalog.Table) { t.Columns = t.Columns[1:] }, "no such column"},
		{"events", func(t *catalog.Table) { t.Columns[2].Folds = true }, "utf8mb4_bin"},
		{"events", func(t *catalog.Table) { t.View = "SELECT 1" }, "is a view"},
		{"events", func(t *catalog.Table) { t.Parent = name("settings") }, "list only public.settings"},
		{"settings", func(t *catalog.Table) { t.Parent = name("users"); unique("u", "word")(t) }, "lacks the shard key id"},
	} {
		cat := &catalog.Catalog{DefaultSchema: "public", Tables: map[catalog.Name]*catalog.Table{}}
		for _, table := range []string{"users", "orders", "events", "countries", "settings"} {
			cat.Tables[name(table)] = &catalog.Table{Name: name(table), Columns: []catalog.Column{
				{Name: "id", Class: catalog.Integer, Max: math.MaxInt64}, {Name: "ref", Class: catalog.Integer, Max: math.MaxInt64},
				{Name: "word", Class: catalog.Text}, {Name: "serial", Class: catalog.Integer, Auto: true},
			}}
		}
		c.change(cat.Tables[name(c.table)])
		if err := NewSchema(m, cat).Check(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("case %d on %s: got %v, want %q", i, c.table, err, c.want)
		}
	}
}
