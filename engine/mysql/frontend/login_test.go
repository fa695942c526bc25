package frontend

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"testing"
	"time"

	driver "github.com/go-mysql-org/go-mysql/client"
	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/netbuf"
)

// door lets one login in, to a session that runs nothing.
type door struct{ client.Session }

func (door) Password(user string) (string, bool)         { return "secret", user == "app" }
func (door) Database() string                            { return "shop" }
func (door) TLS() (*tls.Config, bool)                    { return nil, false }
func (door) LoginTimeout() time.Duration                 { return 5 * time.Second }
func (door) Meter() netbuf.Meter                         { return nil }
func (d door) Open(client.Hello) (client.Session, error) { return d, nil }
func (door) Status() client.Status                       { return client.Idle }
func (door) Autocommit() bool                            { return true }
func (door) Settings() *db.Settings                      { return &db.Settings{} }
func (door) Close()                                      {}

func TestLoginAndChangeUser(t *testing.T) {
	for _, banner := range []string{"8.4.2", "5.5.5-10.11.6-MariaDB"} {
		server := wire.ParseServer(banner)
		dial := func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			go new(Registry).Serve(far, door{}, &server)
			return near, nil
		}
		for login, want := range map[[3]string]uint16{
			{"app", "secret", "shop"}: 0, {"app", "secret", ""}: 0, {"app", "secret", "other"}: proto.ER_BAD_DB_ERROR,
			{"app", "guess", "shop"}: proto.ER_ACCESS_DENIED_ERROR, {"app", "", "shop"}: proto.ER_ACCESS_DENIED_ERROR,
			{"stranger", "secret", "shop"}: proto.ER_ACCESS_DENIED_ERROR,
		} {
			expect := func(err error) {
				t.Helper()
				if refusal, _ := errors.AsType[*proto.MyError](err); (err == nil) != (want == 0) || err != nil && (refusal == nil || refusal.Code != want) {
					t.Errorf("%s, %q: got %v, want error %d", banner, login, err, want)
				}
			}
			first, err := driver.ConnectWithDialer(t.Context(), "tcp", "", login[0], login[1], login[2], dial)
			if expect(err); err == nil {
				_ = first.Close()
			}
			second, err := driver.ConnectWithDialer(t.Context(), "tcp", "", "app", "secret", "shop", dial)
			if err != nil {
				t.Fatal(err)
			}
			expect(second.ChangeUser(login[0], login[1], login[2]))
			_ = second.Close()
		}
	}
}
