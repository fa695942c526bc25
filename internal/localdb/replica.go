package localdb

import (
	"context"
	"fmt"
	"path/filepath"

	"riffle/internal/child"
)

// replication is how a flavor's servers follow each other.
type replication interface {
	// copyData gives a new replica its data directory.
	copyData(ctx context.Context, at paths, primary *Server) error
	// follow, promote and replay return the statements for a running replica.
	follow(primary *Server) []string
	promote() []string
	replay(on bool) string
}

// Promote turns a replica into a primary. It leaves the former primary as it is.
func (s *Server) Promote(ctx context.Context) error {
	return Exec(ctx, s.URL(Database), s.flavor.promote()...)
}

// Replay stops a replica from applying what it receives, or lets it go on.
func (s *Server) Replay(ctx context.Context, on bool) error {
	return Exec(ctx, s.URL(Database), s.flavor.replay(on))
}

func (p *postgres) copyData(ctx context.Context, at paths, primary *Server) error {
	if err := p.runAs.Give(string(at)); err != nil {
		return err
	}
	_, err := child.Run(child.Command(ctx, p.runAs, filepath.Join(p.bin, "pg_basebackup"),
		"--pgdata", at.data(), "--dbname", primary.URL(Database), "--write-recovery-conf", "--checkpoint=fast", "--no-sync"))
	return err
}

func (p *postgres) follow(*Server) []string { return nil }
func (p *postgres) promote() []string       { return []string{"SELECT pg_promote()"} }

func (p *postgres) replay(on bool) string {
	if on {
		return "SELECT pg_wal_replay_resume()"
	}
	return "SELECT pg_wal_replay_pause()"
}

// copyData starts empty, as the primary's log holds all that it was ever given.
func (m *mysqld) copyData(ctx context.Context, at paths, _ *Server) error {
	return provideData(ctx, m, at)
}

func (m *mysqld) follow(primary *Server) []string {
	change := "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %d, SOURCE_USER = '%s', SOURCE_PASSWORD = '%s', GET_SOURCE_PUBLIC_KEY = 1"
	if m.mariaDB {
		change = "CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %d, MASTER_USER = '%s', MASTER_PASSWORD = '%s'"
	}
	return []string{"SET GLOBAL read_only = ON", fmt.Sprintf(change, child.Host, primary.Port(), User, Password), "START REPLICA"}
}

func (m *mysqld) promote() []string {
	return []string{"STOP REPLICA", "RESET REPLICA ALL", "SET GLOBAL read_only = OFF"}
}

func (m *mysqld) replay(on bool) string {
	if on {
		return "START REPLICA SQL_THREAD"
	}
	return "STOP REPLICA SQL_THREAD"
}
