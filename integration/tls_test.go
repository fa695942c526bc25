package integration

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-sql-driver/mysql"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

// verifyingQuery is the part of a URL with which a client trusts one certificate only.
func verifyingQuery(t *testing.T, engine testbed.Engine, certFile string) string {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(certFile))(t))
	check(t, mysql.RegisterTLSConfig("verified", &tls.Config{RootCAs: roots}))
	return engine.Pick("?sslmode=verify-full&sslrootcert="+certFile, "?tls=verified")
}

func TestTLSOnBothSides(t *testing.T) {
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		cluster := testbed.Private(t, engine, localdb.Options{TLS: true})
		dir := t.TempDir()
		cert, key := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
		check(t, localdb.WriteCertificate(cert, key))
		if testbed.Control() {
			cert = cluster.Shards[0].Server.CertFile()
		} else {
			for i := range cluster.Shards {
				cluster.Shards[i].URL += engine.Pick("?sslmode=require", "?ssl-mode=required")
			}
		}
		r := cluster.StartRiffle(t, fmt.Sprintf("tls: {cert: %q, key: %q, required: true}", cert, key))

		c := testbed.Connect(t, r.URL+verifyingQuery(t, engine, cert))
		openWallets(c)
		if rows := c.Must("SELECT repeat('x', 300000) FROM wallets ORDER BY coins", testbed.Prepared).Rows; len(rows) != 4 || len(rows[3][0]) != 300000 {
			t.Errorf("got %d rows, want 4 whole ones", len(rows))
		}
		cipher := engine.Pick("SELECT coalesce(cipher, '') FROM pg_stat_ssl WHERE pid = pg_backend_pid()", "SHOW SESSION STATUS LIKE 'Ssl_cipher'")
		if c.Value(cipher) == "" {
			t.Error("the connection to the shard is not encrypted")
		}

		testbed.NeedsRiffle(t)
		if _, err := testbed.Dial(t, r.URL+engine.Pick("?sslmode=disable", "")); testbed.SQLState(err) == "" {
			t.Errorf("a client without TLS got %v, want the server's refusal", err)
		}
	})
}
