package config

import (
	"strings"
	"testing"
)

const oneShard = "engine: postgres\nshards:\n  - url: postgres://app:a%2Fb@one/shop\n"

func TestReplicasMustBeOfTheSameDatabase(t *testing.T) {
	t.Setenv("RIFFLE_TEST_PASSWORD", "a/b")
	for replica, want := range map[string]string{
		"postgres://app:${RIFFLE_TEST_PASSWORD}@two/shop": "",
		"postgres://app:other@two/shop":                   "same user, password and database",
		"postgres://app:a%2Fb@two/other":                  "same user, password and database",
		"postgres://app:a%2Fb@ONE/shop":                   "given twice",
		"two:5432":                                        "must have the form",
	} {
		c, err := Parse([]byte(oneShard + "    replicas: ['" + replica + "']\n"))
		if want == "" && (err != nil || !c.HasReplicas) || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", replica, err, want)
		}
	}
}

func TestWhatNeedsARestart(t *testing.T) {
	before, err := Parse([]byte(oneShard))
	if err != nil {
		t.Fatal(err)
	}
	for line, reloads := range map[string]bool{
		"pool: {size: 3}": true, "users: [{name: a, password: b}]": true, "max_clients: 5": true,
		"memory: 1GiB": false, "listen: 127.0.0.1:1": false, "tables: [{name: t, key: id}]": false, "  - url: postgres://app:a%2Fb@two/shop": false,
	} {
		next, err := Parse([]byte(oneShard + line))
		if err != nil {
			t.Fatal(err)
		}
		if err := before.CanBecome(next); (err == nil) != reloads {
			t.Errorf("%s: %v", line, err)
		}
	}
}
