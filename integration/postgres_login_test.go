package integration

import (
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

// startLogin sends a StartupMessage, and returns a function that sends a message and gives the reply.
func startLogin(t *testing.T, socket net.Conn) (first pgproto3.BackendMessage, ask func(pgproto3.FrontendMessage) pgproto3.BackendMessage) {
	t.Cleanup(func() { _ = socket.Close() })
	check(t, socket.SetDeadline(time.Now().Add(testbed.Patience)))
	frontend := pgproto3.NewFrontend(socket, socket)
	ask = func(message pgproto3.FrontendMessage) pgproto3.BackendMessage {
		frontend.Send(message)
		_ = frontend.Flush() // a server that refuses may have closed already
		reply, _ := frontend.Receive()
		return reply
	}
	return ask(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30,
		Parameters: map[string]string{"user": localdb.User, "database": localdb.Database}}), ask
}

// noInitialResponse is a SASLInitialResponse whose length is -1, which pgproto3 cannot write.
type noInitialResponse struct{ pgproto3.SASLInitialResponse }

func (*noInitialResponse) Encode(dst []byte) ([]byte, error) {
	const body = "SCRAM-SHA-256\x00\xff\xff\xff\xff"
	return append(binary.BigEndian.AppendUint32(append(dst, 'p'), uint32(4+len(body))), body...), nil
}

func TestPostgresLogins(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
		check(t, localdb.WriteCertificate(cert, key))
		address := bed.StartRiffle(t, fmt.Sprintf("tls: {cert: %q, key: %q}", cert, key)).Address
		direct := func(protocols ...string) net.Conn {
			return must(tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true, NextProtos: protocols}))(t)
		}

		_, ask := startLogin(t, must(net.Dial("tcp", address))(t))
		reply, conversation := ask(&noInitialResponse{}), must(scram.SHA256.NewClient("", localdb.Password, ""))(t).NewConversation()
		for range 2 {
			if challenge, ok := reply.(*pgproto3.AuthenticationSASLContinue); ok {
				reply = ask(&pgproto3.SASLResponse{Data: []byte(must(conversation.Step(string(challenge.Data)))(t))})
			}
		}
		if _, ok := reply.(*pgproto3.AuthenticationSASLFinal); !ok {
			t.Errorf("a client that waits to be asked got %+v", reply)
		}

		_, ask = startLogin(t, must(net.Dial("tcp", address))(t))
		reply = ask(&pgproto3.SASLInitialResponse{AuthMechanism: "SCRAM-SHA-256", Data: []byte("n,,n=cn=app,r=nonce")})
		if _, ok := reply.(*pgproto3.AuthenticationSASLContinue); !ok {
			t.Errorf("a name with an unescaped = got %+v", reply)
		}

		reply, _ = startLogin(t, direct())
		if _, asked := reply.(*pgproto3.AuthenticationSASL); asked {
			t.Error("direct TLS was accepted without ALPN")
		}

		socket, answer := direct("postgresql"), []byte{0}
		must(socket.Write(must((&pgproto3.SSLRequest{}).Encode(nil))(t)))(t)
		if must(io.ReadFull(socket, answer))(t); answer[0] != 'N' {
			t.Fatalf("an SSLRequest under TLS got %q, want N", answer)
		}
		_, ask = startLogin(t, socket)
		reply = ask(&pgproto3.SASLInitialResponse{AuthMechanism: "SCRAM-SHA-256-PLUS", Data: []byte("n,,n=,r=nonce")})
		if _, refused := reply.(*pgproto3.ErrorResponse); !refused {
			t.Errorf("SCRAM-SHA-256-PLUS without a binding got %+v", reply)
		}

		t.Log("a client of Postgres 18: direct TLS, a bound channel, and a long key that cancels")
		url := localdb.URL(localdb.Postgres, address, localdb.Database)
		conn := connectPgx(t, url+"?sslmode=require&sslnegotiation=direct&channel_binding=require&min_protocol_version=3.2").PgConn()
		if len(conn.SecretKey()) <= 4 {
			t.Errorf("the key has %d bytes", len(conn.SecretKey()))
		}
		ended := make(chan error, 1)
		go func() { ended <- conn.Exec(t.Context(), "SELECT pg_sleep(600)").Close() }()
		testbed.Eventually(t, "the statement is cancelled", func() bool {
			check(t, conn.CancelRequest(patient(t)))
			return len(ended) > 0
		})
		if err := <-ended; testbed.SQLState(err) != "57014" {
			t.Errorf("the statement ended with %v", err)
		}

		socket = direct("postgresql")
		defer func() { _ = socket.Close() }()
		frontend := pgproto3.NewFrontend(socket, socket)
		frontend.Send(&pgproto3.StartupMessage{ProtocolVersion: 3<<16 | 9999, Parameters: map[string]string{"user": localdb.User, "_pq_.unknown": ""}})
		check(t, frontend.Flush())
		reply = must(frontend.Receive())(t)
		if offer, ok := reply.(*pgproto3.NegotiateProtocolVersion); !ok || offer.NewestMinorProtocol&0xFFFF != 2 || !slices.Equal(offer.UnrecognizedOptions, []string{"_pq_.unknown"}) {
			t.Errorf("a client of a later version got %+v", reply)
		}
	})
}
