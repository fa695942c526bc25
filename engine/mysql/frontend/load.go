package frontend

import (
	"io"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// Receive implements client.Files.
func (c *conn) Receive(t db.Transfer) (io.ReadCloser, error) {
	if !c.has(proto.CLIENT_LOCAL_FILES) {
		return nil, wire.NewError(proto.ER_NOT_ALLOWED_COMMAND, "The client has not enabled LOAD DATA LOCAL").WithHint("connect with --local-infile")
	}
	c.stream.End(append(append(c.stream.Begin(), proto.LocalInFile_HEADER), t.File...))
	return &upload{conn: c}, nil
}

// Send implements client.Files.
func (*conn) Send(db.Transfer) (io.WriteCloser, error) {
	return nil, sqlerr.New(sqlerr.Unsupported, "the MySQL protocol cannot send a file to the client")
}

// upload reads packets, up to an empty one, as one stream.
type upload struct {
	*conn
	rest []byte
	end  error
}

func (u *upload) Read(into []byte) (int, error) {
	if len(u.rest) == 0 && u.end == nil {
		var err error
		if u.rest, err = u.stream.Read(sqltext.MaxBytes); err != nil {
			// A socket's end must never pass for the file's.
			u.done, u.end = true, sqlerr.New("08S01", "the client's file could not be read").Because(err.Error())
		} else if len(u.rest) == 0 {
			u.end = io.EOF
		}
	}
	n := copy(into, u.rest)
	u.rest = u.rest[n:]
	return n, u.end
}

// Close reads to the end of the file, since a client takes no reply before that.
func (u *upload) Close() error {
	_, _ = io.Copy(io.Discard, u) // a failure has ended the conversation
	u.stream.Shrink()
	return nil
}
