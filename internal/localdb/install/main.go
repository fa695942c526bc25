// Command install gets the named servers from the system's package manager,
// unless they are there. The Makefile runs it.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"riffle/internal/localdb"
)

var known = map[string]localdb.Software{
	localdb.Postgres: localdb.PostgresServer,
	localdb.MySQL:    localdb.MySQLServer,
	"pgbouncer":      localdb.PgBouncer,
	"sysbench":       localdb.Sysbench,
	"prometheus":     localdb.Prometheus,
}

func main() {
	for _, name := range os.Args[1:] {
		if err := ensure(name); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}

func ensure(name string) error {
	software, ok := known[name]
	if !ok {
		return fmt.Errorf("unknown server %q: use postgres, mysql, pgbouncer or prometheus", name)
	}
	_, missing := software.Locate()
	if missing == nil {
		return nil
	}
	for _, argv := range installation(software) {
		fmt.Fprintln(os.Stderr, "+", strings.Join(argv, " "))
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stderr, os.Stderr
		if err := cmd.Run(); err != nil {
			return errors.Join(err, missing)
		}
	}
	_, missing = software.Locate()
	return missing
}

// installation returns the commands to run: none without a known package manager.
func installation(s localdb.Software) [][]string {
	switch {
	case onPath("apt-get"):
		install := []string{"env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-qy", "--no-install-recommends"}
		return [][]string{asRoot("apt-get", "update", "-q"), asRoot(append(install, s.Apt...)...)}
	case onPath("dnf"):
		return [][]string{asRoot(append([]string{"dnf", "install", "-y"}, s.Dnf...)...)}
	case onPath("brew"):
		return [][]string{append([]string{"brew", "install"}, s.Brew...)}
	}
	return nil
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

func asRoot(argv ...string) []string {
	if os.Geteuid() == 0 {
		return argv
	}
	return append([]string{"sudo"}, argv...)
}
