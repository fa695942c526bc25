package txn

import (
	"riffle/internal/bug"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/pool"
)

// A session's settings are read under one version of its login's defaults, and it uses only connections that have those.

// ErrDefaultsChanged is the error of a statement that was given a connection with later defaults.
var ErrDefaultsChanged error = sqlerr.New(sqlerr.SchemaChanged, "the login's default settings have changed").
	Because("this session's shards would not all work under the same ones").
	WithHint("run the transaction again; a session with temporary tables, locks or LISTEN must reconnect")

type loginKey struct {
	login   db.Login
	startup string
	changes int64 // see pool.User
}

// reading is settings, and the version of the defaults under which they were read.
type reading struct {
	settings *db.Settings
	defaults int64
}

// ChangesLogins declares that the statement's transaction changes what a connection keeps from its login.
func (st *Statement) ChangesLogins() { st.s.tx.changesLogins = true }

// FollowLogins comes before a statement is planned. If logins have changed, it reads the session's settings anew,
// once the session holds no connection, and reports that it did. Otherwise the statement may go on, since checkLease guards it.
func (s *Session) FollowLogins() bool { return s.user.Changes() != s.userChanges && s.rereadSettings() }

func (s *Session) rereadSettings() bool {
	if s.tx.extent != noTransaction || s.open > 0 || len(s.held) > 0 {
		return false
	}
	changes, waits := s.user.Changes(), s.user.Defaults() != s.defaults
	atLogin, err := s.loginSettings(s.m.Engine.StartupSettings(s.startup), changes, waits)
	own := atLogin
	if err == nil && own.settings != nil && s.settings != s.atLogin {
		own, err = s.readSettings(s.settings, waits)
	}
	if err != nil || own.settings == nil || own.defaults != atLogin.defaults {
		return false
	}
	s.atLogin, s.settings, s.defaults, s.userChanges = atLogin.settings, own.settings, own.defaults, changes
	return true
}

func (s *Session) loginSettings(asked *db.Settings, changes int64, waits bool) (r reading, err error) {
	key := loginKey{s.login, settingsKey(asked), changes}
	r, known := s.m.loginSettings.GetIfPresent(key)
	if !known {
		if r, err = s.readSettings(asked, waits); r.settings != nil {
			s.m.loginSettings.Set(key, r)
		}
	}
	return r, err
}

// readSettings asks the first shard that has a connection free, so that a login need not wait for a busy one.
// Unless it waits, it may return neither settings nor an error.
func (s *Session) readSettings(asked *db.Settings, waits bool) (r reading, err error) {
	gets := []func(*pool.Pool, string, <-chan struct{}) (*pool.Lease, error){(*pool.Pool).TryGet}
	if waits {
		gets = append(gets, (*pool.Pool).Get)
	}
	for _, get := range gets {
		for i := range s.pools {
			var lease *pool.Lease
			if lease, err = get(s.pools[(s.firstUp(0)+i)%len(s.pools)], settingsKey(asked), nil); asked == s.settings && asked != nil {
				lease, err = s.ownTraces(lease, err)
			}
			if lease != nil {
				if r.settings, err = s.captureOn(lease, asked); err == nil {
					return reading{r.settings, lease.Defaults()}, nil
				}
			}
			if err != nil && !sqlerr.Is(err, sqlerr.ShardDown) {
				return reading{}, err
			}
		}
	}
	return reading{}, err
}

// captureOn ends the lease.
func (s *Session) captureOn(lease *pool.Lease, asked *db.Settings) (settings *db.Settings, err error) {
	err = bug.Catch(func() (err error) {
		lease.Conn.Adopt(asked)
		settings, err = lease.Conn.Capture(asked, nil)
		return err
	})
	if err != nil {
		lease.Discard()
		return nil, err
	}
	if lease.Settings = settings.Key; asked == s.settings && asked != nil {
		s.keepTraces(lease.Conn)
	}
	lease.Release()
	return settings, nil
}

// checkLease passes on what a pool has lent, or a connection in its place, if the session may use it.
func (s *Session) checkLease(lease *pool.Lease, err error) (*pool.Lease, error) {
	if lease, err = s.ownTraces(lease, err); lease == nil || lease.Defaults() == s.defaults {
		return lease, err
	}
	lease.Release()
	if s.links[0].pinned {
		s.orphaned = ErrDefaultsChanged // it can never follow
	}
	return nil, ErrDefaultsChanged
}
