package db

// Role is what a server says of its place in replication.
type Role struct {
	// Obstacle is why it is no primary, or empty if it is one.
	Obstacle string
	// Identity differs between a primary and any replica that is promoted in its place. It outlasts restarts.
	Identity string
}
