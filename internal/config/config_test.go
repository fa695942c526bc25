package config

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

const twoShards = `engine: postgres
shards:
  - {name: s0, url: "postgres://app:hunter2@db0/shop"}
  - {name: s1, url: "postgres://app:hunter2@db0/shop1"}
`

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestValuesAndDefaults(t *testing.T) {
	const password = `p@ss/w:rd #%"${x}`
	t.Setenv("PASSWORD", password)
	t.Setenv("SIZE", "010")
	c := mustParse(t, strings.ReplaceAll(twoShards, "hunter2", "${PASSWORD}")+`
users: [{name: a, password: 007}, {name: b, password: "${PASSWORD}"}, {name: c, password: "$${KEPT}$1"}]
pool: {size: "${SIZE}"}
cursor:
memory: 1 GiB
metrics: off
ids: {epoch: 2024-01-01}
feed: {tables: orders}
`)
	for user, want := range map[string]string{"app": password, "a": "007", "b": password, "c": "${KEPT}$1", "d": ""} {
		if got, known := c.Password(user); got != want || known != (want != "") {
			t.Errorf("the password of %s is %q, want %q", user, got, want)
		}
	}
	got := []any{c.Pool, c.Cursor, c.Memory, c.Metrics, c.Database, c.Map.Shards[1].Slots.String(), c.Map.Layout.EpochMillis(), c.Feed.Tables}
	want := []any{Pool{10, 30 * time.Second}, Default().Cursor, Bytes(1 << 30), "", "shop", "512-1023", int64(1704067200000), []string{"orders"}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOtherSpellingsReadAlike(t *testing.T) {
	want := mustParse(t, twoShards)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(twoShards, "\n", "\r\n\r\n"),
		"---\n" + twoShards + "---\n",
		twoShards + "pool: {<<: [{size: !!int 32}, {wait: 30s}]}",
		strings.NewReplacer("engine: postgres", "Engine: PostgreSQL", "url", "URL", "postgres:", "postgresql:").Replace(twoShards),
	} {
		if got := mustParse(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%q reads as %+v", text, got)
		}
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(twoShards) }
	for text, want := range map[string]string{
		"":                                            "is empty",
		"engine: mysql":                               "`shards` is missing",
		edit("engine: postgres", "engine: pg"):        "write postgres or mysql",
		edit("s0,", "s0, slot: 1,"):                   `line 3: unknown key "slot"`,
		edit("s1", "s0"):                              "two shards are named s0",
		edit("shop1", "shop"):                         "the same database",
		edit("/shop1", ""):                            "names no database",
		edit(":hunter2", ""):                          "needs a user and a password",
		edit("hunter2", "hunter2/x"):                  "percent-encoded",
		edit("hunter2", "${RIFFLE_UNSET}"):            "RIFFLE_UNSET is not set",
		edit("2@db0/shop1", "3@db1/shop"):             "different logins",
		edit(`s1, url: "postgres`, `s1, url: "mysql`): "one engine",
		edit("postgres", "mysql"):                     "the same name on every shard",
		edit("s0,", "s0, slots: 0-511,"):              "s1 has no slots",
		edit("s0,", "s0, slots: 0-500,", "s1,", "s1, slots: 512-1023,"): "no shard has slots 501-511",
		edit("s0,", "s0, slots: 0-600,", "s1,", "s1, slots: 512-1023,"): "s0 and s1 overlap in slots 512-600",
		edit("s0,", "s0, slots: 0-511,", "s1,", "s1, slots: 512-1024,"): "only slots 0-1023",
		twoShards + "tabels: []":                                     `unknown key "tabels"`,
		twoShards + "Engine: mysql":                                  "already defined",
		twoShards + "---\ntables: []":                                "after the first YAML document",
		twoShards + "tables: {users: {key: id}}":                     "must be a list",
		twoShards + "---\n---\ntables: []":                           "after the first YAML document",
		twoShards + "users: [{name: u, password: !hunter 2}]":        "makes a YAML tag",
		twoShards + "tls: {required: ' '}":                           "write true or false",
		twoShards + "tables: [users]":                                "must be a map",
		twoShards + "tables: [{name: t}]":                            "needs `key",
		twoShards + "tables: [{name: t, key: k, placement: hsh}]":    "write bits or hash",
		twoShards + "tables: [{name: t, key: k, reference: yes}]":    "takes no key",
		twoShards + "tables: [{name: t, key: k}, {name: T, key: k}]": "listed twice",
		twoShards + "users: [{name: u}]":                             "needs a name and a password",
		twoShards + "pool: {wait: 30}":                               "with its unit",
		twoShards + "pool: {size: 0}":                                "`pool.size` must be above 0",
		twoShards + "pool: &p {size: 5}\ncursor: *p":                 "invalid keys: size",
		twoShards + "memory: 256":                                    "with its unit",
		twoShards + "listen: 6432":                                   "a host and a port",
		twoShards + "tls: {required: true}":                          "both `cert` and `key`",
		twoShards + "ids: {layout: 'slot:10,seq:54'}":                "a bigint holds 63",
		twoShards + "ids: {epoch: 1577836800}":                       "milliseconds",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s\ngot %v, want %q and no password", text, err, want)
		}
	}
}

func TestExamplesLoad(t *testing.T) {
	t.Setenv("PASSWORD", "a")
	t.Setenv("REPORTS_PASSWORD", "b")
	for _, engine := range []string{Postgres, MySQL} {
		if c, err := Load(filepath.Join("../../configs", engine+".yaml")); err != nil || c.Engine != engine {
			t.Errorf("%s: %v", engine, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(twoShards + "tables: [&t {name: t, key: k}, {<<: *t, name: u}]\npool: {size: 1}")
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := Parse([]byte(text)); err == nil && (len(c.Map.Shards) == 0 || c.Admin.Password == "") {
			t.Fatalf("%q was accepted", text)
		}
	})
}
