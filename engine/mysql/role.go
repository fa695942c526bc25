package mysql

import (
	"regexp"

	codes "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/internal/db"
)

// ServerRole counts a server as a replica for as long as it has a source, even a stopped one.
// A login that may not see that has only read_only to go by.
func (*Engine) ServerRole(conn db.Conn) (db.Role, error) {
	rows, err := db.Strings(conn, "SELECT IF("+isReadOnly+", 'read_only is on', ''), @@server_id LIMIT 1")
	if err != nil {
		return db.Role{}, err
	}
	role := db.Role{Obstacle: rows[0][0], Identity: rows[0][1]}
	sources, err := db.Strings(conn, "SHOW REPLICA STATUS")
	if len(sources) > 0 && role.Obstacle == "" {
		role.Obstacle = "it has a replication source, which RESET REPLICA ALL removes"
	} else if hasCode(err, codes.ER_SPECIFIC_ACCESS_DENIED_ERROR) {
		err = nil
	}
	return role, err
}

// isReadOnly also reads the servers on which the variable is a word.
const isReadOnly = "CONCAT(@@global.read_only) NOT IN ('0', 'OFF')"

// IsDemoted asks, because read_only does not stop the writes of a login with all privileges.
func (*Engine) IsDemoted(conn db.Conn) (bool, error) {
	rows, err := db.Strings(conn, "SELECT 1 FROM DUAL WHERE "+isReadOnly+" LIMIT 1")
	return len(rows) > 0, err
}

// replicaConstant finds the word in a captured value, which holds text in quotes or in hexadecimal.
var replicaConstant = regexp.MustCompile(`(?i)'(replica|[57]2[46]5[57]0[46]c[46]9[46]3[46]1)'`)

// AsksForReplicas recognises SET @riffle_read = 'replica'.
func (*Engine) AsksForReplicas(s db.Setting) bool {
	return s.Name == "@riffle_read" && replicaConstant.MatchString(s.Value)
}
