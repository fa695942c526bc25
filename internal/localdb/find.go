package localdb

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// usualPlaces are where packages put servers that they leave off PATH.
var usualPlaces = []string{
	"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql*", "/usr/local/pgsql/bin",
	"/usr/sbin", "/usr/libexec", "/usr/bin", "/usr/local/mysql/bin",
	"/opt/homebrew/opt/postgresql*/bin", "/opt/homebrew/opt/mariadb*/bin", "/opt/homebrew/opt/mysql*/bin",
	"/usr/local/opt/postgresql*/bin", "/usr/local/opt/mariadb*/bin", "/usr/local/opt/mysql*/bin",
	"/Applications/Postgres.app/Contents/Versions/latest/bin",
}

// Find returns the path of one of the named programs, from the first directory
// that has any: those on PATH, then the usual places, newest version first.
func Find(names ...string) (path string, ok bool) {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range usualPlaces {
		versions, _ := filepath.Glob(pattern) // fails only on a malformed pattern
		slices.Reverse(versions)
		dirs = append(dirs, versions...)
	}
	return findIn(dirs, names...)
}

func findIn(dirs []string, names ...string) (path string, ok bool) {
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			continue
		}
		for _, name := range names {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return path, true
			}
		}
	}
	return "", false
}

// Software is a program that the system's package manager can install.
type Software struct {
	What           string
	Programs       []string // any one of them will do
	Apt, Dnf, Brew []string // its packages in each manager
}

// The software that tests and the benchmark run.
var (
	PostgresServer = Software{
		What: "a Postgres server (initdb)", Programs: []string{"initdb"},
		Apt: []string{"postgresql"}, Dnf: []string{"postgresql-server", "postgresql-contrib"}, Brew: []string{"postgresql@18"},
	}
	MySQLServer = Software{
		What: "a MariaDB or MySQL server (mariadbd or mysqld)", Programs: []string{"mariadbd", "mysqld"},
		// The core package has the server without a system service.
		Apt: []string{"mariadb-server-core", "mariadb-client"}, Dnf: []string{"mariadb-server"}, Brew: []string{"mariadb"},
	}
	Prometheus = Software{
		What: "Prometheus", Programs: []string{"prometheus"},
		Apt: []string{"prometheus"}, Dnf: []string{"golang-github-prometheus"}, Brew: []string{"prometheus"},
	}
	Sysbench = Software{
		What: "sysbench", Programs: []string{"sysbench"},
		Apt: []string{"sysbench"}, Dnf: []string{"sysbench"}, Brew: []string{"sysbench"},
	}
	PgBouncer = Software{
		What: "PgBouncer", Programs: []string{"pgbouncer"},
		Apt: []string{"pgbouncer"}, Dnf: []string{"pgbouncer"}, Brew: []string{"pgbouncer"},
	}
)

// Locate returns the program's path, or an error that says what to install.
func (s Software) Locate() (string, error) {
	if path, ok := Find(s.Programs...); ok {
		return path, nil
	}
	return "", s.missing(s.What)
}

func (s Software) missing(what string) error {
	return fmt.Errorf(`cannot find %s; put its directory on PATH, or install it:
  Debian, Ubuntu:  sudo apt-get install %s
  Fedora, RHEL:    sudo dnf install %s
  macOS:           brew install %s`, what, strings.Join(s.Apt, " "), strings.Join(s.Dnf, " "), strings.Join(s.Brew, " "))
}

// settingFlags spells settings as --name=value. Both servers let a later flag
// override an earlier one, and so do later maps here.
func settingFlags(layers ...map[string]string) []string {
	var flags []string
	for _, settings := range layers {
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			flags = append(flags, "--"+strings.TrimPrefix(name, "--")+"="+settings[name])
		}
	}
	return flags
}
