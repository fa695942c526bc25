package frontend

import (
	"testing"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/sqltext"
)

func FuzzArguments(f *testing.F) {
	f.Add([]byte("\x02\x01\x08\x00\xfd\x00\x01\x00\x00\x00\x00\x00\x00\x00"), false)
	f.Add([]byte("\x03\x00\x01\x01\x80\x00\x0c\x00\x00\xfe\x00\x01a\xff\x04\xe4\x07\x01\x01\x01b"), true)
	f.Add([]byte("\xfe\xff\xff\xff\xff\xff\xff\xff\xff"), true)
	f.Fuzz(func(t *testing.T, packet []byte, attributes bool) {
		c, st := &conn{}, &statement{text: &sqltext.Statement{Params: 2}}
		if attributes {
			c.capabilities = proto.CLIENT_QUERY_ATTRIBUTES
		}
		args, err := c.readArguments(&wire.Reader{Rest: packet}, st, false)
		if err == nil && len(args) != 2 {
			t.Fatalf("%d arguments", len(args))
		}
		for _, arg := range args {
			if arg.Type == 0 || arg.Type >= wire.Hex {
				t.Fatalf("a client sent the type %#x", arg.Type)
			}
		}
	})
}
