package client

import (
	"io"

	"riffle/internal/db"
)

// Files moves rows in bulk between a client and its running statement.
type Files interface {
	// Receive asks the client for a file. Close it before the statement ends, even if some is unread.
	Receive(db.Transfer) (io.ReadCloser, error)
	// Send starts a file for the client. Each Write is one row. Close marks the file as whole, so a failure leaves it out.
	Send(db.Transfer) (io.WriteCloser, error)
}
