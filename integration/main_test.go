// Package integration tests the built riffle binary from outside, with real servers and drivers.
package integration

import (
	"os"
	"testing"

	"riffle/integration/testbed"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// plainAndPrepared is for tests in which the format of results makes no difference.
var plainAndPrepared = []testbed.Mode{testbed.Plain, testbed.Prepared}
