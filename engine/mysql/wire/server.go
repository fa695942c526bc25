package wire

import (
	"fmt"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/internal/sqltext"
)

// LastSharedCollation is the last that MySQL and MariaDB number alike.
const LastSharedCollation = 247

// Server is what a greeting says of a server.
type Server struct {
	Banner  string // its version, as sent
	Version int    // such as 80400
	Maria   bool
	// Mode and ManualCommit are how its sessions start. Some clients quote by the greeting alone.
	Mode         sqltext.Mode
	ManualCommit bool
	// Charsets has, for a MariaDB, the character set of each collation above LastSharedCollation.
	Charsets map[uint64]string
}

// ParseServer reads the version in a greeting.
func ParseServer(banner string) Server {
	var major, minor, patch int
	// MariaDB 10 puts a false version before its own, for old replicas.
	_, _ = fmt.Sscanf(strings.TrimPrefix(banner, "5.5.5-"), "%d.%d.%d", &major, &minor, &patch)
	return Server{Banner: banner, Version: major*10000 + minor*100 + patch, Maria: strings.Contains(banner, "MariaDB")}
}

// SingleResults is the bit of db.Login.Options that is set for a client that lacks CLIENT_MULTI_RESULTS.
// A shard then refuses to call a procedure that returns rows.
const SingleResults = proto.CLIENT_MULTI_RESULTS
