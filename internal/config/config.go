// Package config reads and checks Riffle's config file.
package config

import (
	"crypto/tls"
	"slices"
	"time"

	"riffle/shardmap"
)

// The engines.
const (
	Postgres = "postgres"
	MySQL    = "mysql"
)

// Config is the config file. Load and Parse return it checked; one that is built in code starts
// from Default and ends with Resolve. It is never modified afterwards.
type Config struct {
	Engine  string `mapstructure:"engine"`
	Listen  string `mapstructure:"listen"`
	Metrics string `mapstructure:"metrics"` // empty: no metrics port

	Shards []Shard `mapstructure:"shards"`
	Tables []Table `mapstructure:"tables"`
	Users  []User  `mapstructure:"users"`
	IDs    IDs     `mapstructure:"ids"`

	Memory Bytes  `mapstructure:"memory"`
	Pool   Pool   `mapstructure:"pool"`
	Cursor Cursor `mapstructure:"cursor"`
	Gather Gather `mapstructure:"gather"`
	Feed   Feed   `mapstructure:"feed"`
	Once   Once   `mapstructure:"once"`
	TLS    TLS    `mapstructure:"tls"`

	// LoginTimeout bounds a client's handshake.
	LoginTimeout time.Duration `mapstructure:"login_timeout"`
	// ShardTimeout bounds connecting to a shard, and Riffle's own short statements there.
	ShardTimeout time.Duration `mapstructure:"shard_timeout"`
	// SlowStatement is how long a statement must take to be logged; 0 logs none.
	SlowStatement time.Duration `mapstructure:"slow_statement"`
	// MaxClients bounds the clients that are logged in.
	MaxClients int `mapstructure:"max_clients"`
	// IdleTransactionTimeout is how long a client may leave a transaction idle; 0 is for ever.
	IdleTransactionTimeout time.Duration `mapstructure:"idle_transaction_timeout"`
	// DrainTimeout is how long a stopping Riffle waits for statements and transactions.
	DrainTimeout time.Duration `mapstructure:"drain_timeout"`
	// PauseWait is how long a statement waits for a paused shard.
	PauseWait time.Duration `mapstructure:"pause_wait"`
	// MaxReplicaLag is the most that a replica may be behind and still be read.
	MaxReplicaLag time.Duration `mapstructure:"max_replica_lag"`

	Resolved `mapstructure:"-"`
}

// Resolved is what Resolve works out from the file's keys.
type Resolved struct {
	Map *shardmap.Map
	// Database is the one that clients connect to: that of the first shard's URL.
	Database string
	// Admin is the login of the shard URLs.
	Admin User
	// HasReplicas says that some shard has several servers.
	HasReplicas bool
	// ServerTLS is nil without a certificate.
	ServerTLS *tls.Config
}

// Shard is one database.
type Shard struct {
	Name  string `mapstructure:"name"`
	URL   string `mapstructure:"url"`
	Slots string `mapstructure:"slots"`
	// Replicas are the URLs of its further servers. Any of them may be the primary.
	Replicas []string `mapstructure:"replicas"`
}

// URLs lists all its servers.
func (s Shard) URLs() []string { return append([]string{s.URL}, s.Replicas...) }

// Table places a table.
type Table struct {
	Name           string   `mapstructure:"name"`
	Key            string   `mapstructure:"key"`
	ID             string   `mapstructure:"id"`
	Placement      string   `mapstructure:"placement"`
	Reference      bool     `mapstructure:"reference"`
	UniquePerShard []string `mapstructure:"unique_per_shard"`
}

// User is a login, which reaches the shards as itself.
type User struct {
	Name     string `mapstructure:"name"`
	Password string `mapstructure:"password"`
	// Admin lets it see all sessions and statements in the console, and change things there.
	Admin bool `mapstructure:"admin"`
}

// IDs describes the ids that carry a slot.
type IDs struct {
	Layout string    `mapstructure:"layout"`
	Epoch  time.Time `mapstructure:"epoch"`
}

// Pool limits the connections to each shard for each login.
type Pool struct {
	Size int           `mapstructure:"size"`
	Wait time.Duration `mapstructure:"wait"`
}

// Cursor limits pages.
type Cursor struct {
	TTL         time.Duration `mapstructure:"ttl"`
	MaxPageSize int64         `mapstructure:"max_page_size"`
}

// Gather limits the rows that one statement may bring together on one shard.
type Gather struct {
	MaxRows int64 `mapstructure:"max_rows"`
}

// Feed names the tables whose changes are recorded.
type Feed struct {
	Tables []string `mapstructure:"tables"`
	// Remove names tables to take off the feed, which leaving them out of Tables does not do.
	Remove []string      `mapstructure:"remove"`
	Keep   time.Duration `mapstructure:"keep"`
}

// Once says how long an idempotency key stays spent.
type Once struct {
	Keep time.Duration `mapstructure:"keep"`
}

// TLS is the certificate that clients see.
type TLS struct {
	Cert     string `mapstructure:"cert"`
	Key      string `mapstructure:"key"`
	Required bool   `mapstructure:"required"`
}

// Bytes is a size, written as "256MiB".
type Bytes int64

// Default returns the defaults, with no engine and no shards.
func Default() *Config {
	return &Config{
		Listen:        "127.0.0.1:6432",
		Metrics:       "127.0.0.1:9432",
		IDs:           IDs{Layout: shardmap.DefaultLayout, Epoch: time.UnixMilli(shardmap.DefaultEpochMillis).UTC()},
		Memory:        256 << 20,
		Pool:          Pool{Size: 32, Wait: 30 * time.Second},
		Cursor:        Cursor{TTL: 15 * time.Minute, MaxPageSize: 10_000},
		Gather:        Gather{MaxRows: 5_000_000},
		Feed:          Feed{Keep: 168 * time.Hour},
		Once:          Once{Keep: 24 * time.Hour},
		LoginTimeout:  30 * time.Second,
		ShardTimeout:  5 * time.Second,
		SlowStatement: time.Second,

		MaxClients:             20_000,
		IdleTransactionTimeout: time.Hour,
		DrainTimeout:           25 * time.Second,
		PauseWait:              5 * time.Minute,
		MaxReplicaLag:          5 * time.Second,
	}
}

// IsAdmin reports whether a login is that of the shard URLs, or one of Users that is marked so.
func (c *Config) IsAdmin(user string) bool {
	return user == c.Admin.Name || slices.ContainsFunc(c.Users, func(u User) bool { return u.Name == user && u.Admin })
}

// Password returns the password of a login: the shard URLs' or one of Users.
func (c *Config) Password(user string) (password string, known bool) {
	if user == c.Admin.Name {
		return c.Admin.Password, true
	}
	for _, u := range c.Users {
		if u.Name == user {
			return u.Password, true
		}
	}
	return "", false
}

// UserNames lists the further logins.
func (c *Config) UserNames() (names []string) {
	for _, user := range c.Users {
		names = append(names, user.Name)
	}
	return names
}
