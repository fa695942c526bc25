package localdb

import (
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
)

func eachEngine(t *testing.T, test func(t *testing.T, engine string)) {
	for _, engine := range []string{Postgres, MySQL} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, o Options) *Server {
	t.Helper()
	s, err := Start(t.Context(), o)
	check(t, err)
	t.Cleanup(func() { check(t, s.Stop()) })
	return s
}

func expect(t *testing.T, address, query, want string) {
	t.Helper()
	pool, err := Open(address)
	check(t, err)
	var got sql.NullString
	check(t, errors.Join(pool.QueryRow(query).Scan(&got), pool.Close()))
	if got.String != want {
		t.Errorf("%s = %q, want %q", query, got.String, want)
	}
}

func TestCommitsSurviveKillAndStop(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		const database = "Other db"
		o := Options{Engine: engine, Dir: t.TempDir()}
		s := start(t, o)
		check(t, s.CreateDatabase(database))
		check(t, Exec(t.Context(), s.URL(database), "CREATE TABLE t (n int)", "INSERT INTO t VALUES (7)"))

		s.Kill()
		if Ping(t.Context(), s.URL(database)) == nil {
			t.Fatal("a killed server answers")
		}
		check(t, s.Restart())
		expect(t, s.URL(database), "SELECT n FROM t", "7")

		check(t, s.Stop())
		expect(t, start(t, o).URL(database), "SELECT n FROM t", "7")
	})
}

func TestOptionsApplyAndStopCleansUp(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := start(t, Options{Engine: engine, TLS: true, ICU: true, Settings: map[string]string{"max_connections": "77"}})
		if engine == Postgres {
			expect(t, s.URL(Database)+"?sslmode=verify-full&sslrootcert="+s.CertFile(), "SHOW max_connections", "77")
			expect(t, s.URL(Database), "SELECT 'a' < 'B' OR version() LIKE 'PostgreSQL 14%'", "true")
		} else {
			expect(t, s.URL(Database)+"?tls=skip-verify", "SELECT @@max_connections", "77")
		}
		check(t, s.Stop())
		if _, err := os.Stat(s.LogFile()); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the temporary directory is left: %v", err)
		}
	})
}

func TestFailedStartQuotesTheLog(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		_, err := StartMany(t.Context(), 1, Options{Engine: engine, Settings: map[string]string{"misspelled": "1"}})
		if err == nil || !strings.Contains(err.Error(), "misspelled") {
			t.Errorf("got %v, want the server's complaint", err)
		}
	})
}

func TestMissingServerNamesItsPackage(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	places := usualPlaces
	usualPlaces = nil
	t.Cleanup(func() { usualPlaces = places })

	for engine, want := range map[string]string{
		Postgres: "apt-get install postgresql",
		MySQL:    "apt-get install mariadb-server",
		"oracle": "use postgres or mysql",
	} {
		if _, err := Start(t.Context(), Options{Engine: engine}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", engine, err, want)
		}
	}
}
