package integration

import (
	"context"
	"net"
	"os/exec"
	"strings"
	"testing"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

// terminal feeds a script to psql or mysql and returns all that it prints.
func terminal(t *testing.T, engine testbed.Engine, address, script string) string {
	t.Helper()
	host, port, _ := net.SplitHostPort(address)
	names := []string{"mariadb", "mysql"}
	args := []string{"--no-defaults", "--loose-get-server-public-key", "--protocol=tcp", "-h", host, "-P", port, "-u", localdb.User, "-p" + localdb.Password,
		"--default-character-set=utf8mb4", "--table", "--force", "--unbuffered", "--show-warnings", "--comments", "--local-infile", localdb.Database}
	if engine == testbed.Postgres {
		names, args = []string{"psql"}, []string{"--no-psqlrc", "--no-password", localdb.URL(string(engine), address, localdb.Database)}
	}
	path, ok := localdb.Find(names...)
	if !ok {
		t.Fatalf("%s is not installed", names[0])
	}
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	client := exec.CommandContext(ctx, path, args...)
	client.Env = append(client.Environ(), "PGCLIENTENCODING=UTF8")
	client.Stdin = strings.NewReader(script)
	output, err := client.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", names[0], err, output)
	}
	return string(output)
}

func TestTerminalClients(t *testing.T) {
	const queries = `
SELECT id, name, plan, joined FROM customers ORDER BY name DESC, id LIMIT 8 OFFSET 3;
SELECT state, count(*), avg(price) FROM parcels GROUP BY state ORDER BY state;
BEGIN;
UPDATE wallets SET coins = coins + 1;
SELECT sum(coins) FROM wallets;
ROLLBACK;
`
	const psql = `\d parcels
\d customers
\dT
\set FETCH_COUNT 7
SELECT id FROM parcels ORDER BY label, id LIMIT 30;
\unset FETCH_COUNT
SELECT id, price FROM parcels ORDER BY price \gdesc
SELECT id FROM parcels ORDER BY no_such_column;
`
	const mysql = `USE shop
DESCRIBE parcels;
SHOW TABLES LIKE 'p%';
SELECT CAST('7up' AS SIGNED) AS n FROM customers WHERE id = #{customer 2};
SELECT database();
`
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		lines := func(address string) (rows [][]string) {
			for line := range strings.Lines(terminal(t, bed.Engine, address, testbed.Inline(queries+bed.Engine.Pick(psql, mysql)))) {
				rows = append(rows, []string{line})
			}
			return rows
		}
		want := lines(bed.OracleAddress())
		if len(want) < 40 {
			t.Fatalf("the oracle's output is too short: %q", want)
		}
		check(t, testbed.DiffRows(lines(bed.Riffles[0].Address), want))
	})
}
