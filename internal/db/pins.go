package db

// Pins names the state that a session has left on its connection, for engines that cannot list it.
type Pins struct {
	// Locks are the names of session locks that it may hold, each as an expression with its arguments.
	Locks []Query
	// Tables are the temporary tables that it may have.
	Tables []string
	// Unnamed says that there may be more, which only the end of the session is sure to remove.
	Unnamed bool
}
