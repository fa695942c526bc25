package clients

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"riffle/integration/testbed"
)

// Debian's Python is the one that sees Debian's packages.
const (
	python      = "/usr/bin/python3"
	jdbcDrivers = "/usr/share/java/postgresql.jar:/usr/share/java/mariadb-java-client.jar"
)

func TestDjango(t *testing.T) { compare(t, byBits, script(python, "-B", "testdata/django/app.py")) }
func TestSQLAlchemy(t *testing.T) {
	compare(t, byHash, script(python, "-B", "testdata/sqlalchemy/app.py"))
}
func TestSequelize(t *testing.T) { compare(t, byHash, script("node", "testdata/node/sequelize.js")) }

func TestNodePostgres(t *testing.T) {
	compare(t, byBits, script("node", "testdata/node/pg.js"), testbed.Postgres)
}

func TestMySQL2(t *testing.T) {
	compare(t, byBits, script("node", "testdata/node/mysql2.js"), testbed.MySQL)
}

func TestJDBC(t *testing.T) {
	classes := t.TempDir()
	output(t, nil, "javac", "-J-XX:TieredStopAtLevel=1", "-d", classes, "testdata/jdbc/App.java")
	compare(t, byBits, script("java", "-XX:TieredStopAtLevel=1", "-cp", classes+":"+jdbcDrivers, "App"))
}

// script is an application in another language. Its environment has DATABASE_URL and HAS_CURSORS.
func script(argv ...string) application {
	return func(t *testing.T, _ testbed.Engine, url string, hasCursors bool) string {
		return output(t, []string{"DATABASE_URL=" + url, fmt.Sprint("HAS_CURSORS=", hasCursors)}, argv...)
	}
}

func output(t *testing.T, env []string, argv ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 4*testbed.Patience)
	defer cancel()
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &complaints
	transcript, err := cmd.Output()
	if err != nil {
		t.Errorf("%s: %v (`make clients` installs what it needs)\n%s", strings.Join(argv, " "), err, &complaints)
	}
	return string(transcript)
}
