// Package testbed runs the built riffle binary before real shards, beside one unsharded database
// that holds the same rows and serves as the oracle.
//
// A test asks for a Bed with Each or On, and compares Riffle with the oracle through a Pair.
// integration/README.md lists the environment variables.
package testbed

import (
	"fmt"
	"os"
	"strconv"
	"testing"
)

// Engine is a database family, spelled as in Riffle's config.
type Engine string

// The engines.
const (
	Postgres Engine = "postgres"
	MySQL    Engine = "mysql"
)

// Pick returns the text for this engine.
func (e Engine) Pick(postgres, mysql string) string {
	if e == Postgres {
		return postgres
	}
	return mysql
}

// environment is what the RIFFLE_TEST_* variables ask for.
type environment struct {
	engines   []Engine
	snowflake bool
	control   bool   // a second plain database stands in Riffle's place
	binary    string // empty: build it
	reuseDir  string // empty: a temporary directory
	seed      uint64
	count     int // 0: each test's own default
}

var env environment

func readEnvironment() (environment, error) {
	e := environment{
		engines:  []Engine{Postgres, MySQL},
		control:  os.Getenv("RIFFLE_TEST_CONTROL") != "",
		binary:   os.Getenv("RIFFLE_TEST_BINARY"),
		reuseDir: os.Getenv("RIFFLE_TEST_REUSE"),
		seed:     1,
	}
	switch engine := Engine(os.Getenv("RIFFLE_TEST_ENGINE")); engine {
	case "":
	case Postgres, MySQL:
		e.engines = []Engine{engine}
	default:
		return e, fmt.Errorf("RIFFLE_TEST_ENGINE is %q; use postgres or mysql, or unset it for both", engine)
	}
	switch layout := os.Getenv("RIFFLE_TEST_LAYOUT"); layout {
	case "":
	case "snowflake":
		e.snowflake = true
	default:
		return e, fmt.Errorf("RIFFLE_TEST_LAYOUT is %q; use snowflake, or unset it", layout)
	}
	var err error
	if text := os.Getenv("RIFFLE_TEST_SEED"); text != "" {
		if e.seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			return e, fmt.Errorf("RIFFLE_TEST_SEED is %q; use a whole number", text)
		}
	}
	if text := os.Getenv("RIFFLE_TEST_COUNT"); text != "" {
		if e.count, err = strconv.Atoi(text); err != nil || e.count < 1 {
			return e, fmt.Errorf("RIFFLE_TEST_COUNT is %q; use a number above 0", text)
		}
	}
	return e, nil
}

// Seeds returns one seed for each generated case: quick of them, unless the environment asks otherwise.
// Each case has its own seed, so that a failure can be replayed alone.
func Seeds(quick int) []uint64 {
	if env.count > 0 {
		quick = env.count
	}
	seeds := make([]uint64, quick)
	for i := range seeds {
		seeds[i] = env.seed + uint64(i)
	}
	return seeds
}

// Replay gives the variables that run the case of one seed again.
func Replay(seed uint64) string {
	return fmt.Sprintf("RIFFLE_TEST_SEED=%d RIFFLE_TEST_COUNT=1", seed)
}

// Snowflake reports whether ids have the Snowflake layout.
func Snowflake() bool { return env.snowflake }

// Control reports whether a plain database stands in Riffle's place.
func Control() bool { return env.control }

// NeedsRiffle ends, in a control run, a test of something that a plain database does not do.
func NeedsRiffle(t testing.TB) {
	t.Helper()
	if env.control {
		t.Skip("a plain database stands in Riffle's place")
	}
}
