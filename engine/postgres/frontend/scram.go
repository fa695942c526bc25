package frontend

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"sync"

	"github.com/xdg-go/scram"

	"riffle/engine/postgres/wire"
	"riffle/internal/sqlerr"
)

const (
	mechanism       = "SCRAM-SHA-256"
	boundMechanism  = "SCRAM-SHA-256-PLUS"
	scramIterations = 4096
	saltSize        = 16
)

// The steps of an Authentication message.
const (
	authOK           = 0
	authSASL         = 10
	authSASLContinue = 11
	authSASLFinal    = 12
)

// logins keeps each user's salted keys, which take milliseconds to derive.
type logins struct {
	once    sync.Once
	saltKey []byte
	derived sync.Map // of saltedLogin, by user
}

type saltedLogin struct {
	password string
	keys     scram.StoredCredentials
}

// keysFor gives an unknown user a steady salt, like any other, and keys that no password fits.
func (l *logins) keysFor(user, password string, known bool) (scram.StoredCredentials, error) {
	if cached, ok := l.derived.Load(user); ok && known && cached.(saltedLogin).password == password {
		return cached.(saltedLogin).keys, nil
	}
	l.once.Do(func() { l.saltKey = randomBytes(sha256.Size) })
	factors := scram.KeyFactors{Salt: string(sign(l.saltKey, user)[:saltSize]), Iters: scramIterations}
	if !known {
		return scram.StoredCredentials{KeyFactors: factors, StoredKey: randomBytes(sha256.Size), ServerKey: randomBytes(sha256.Size)}, nil
	}
	deriver, err := scram.SHA256.NewClient("", password, "")
	if err != nil { // Postgres and its clients use a password as it is if it cannot be normalised
		if deriver, err = scram.SHA256.NewClientUnprepped("", password, ""); err != nil {
			return scram.StoredCredentials{}, err
		}
	}
	keys, err := deriver.GetStoredCredentialsWithError(factors)
	if err == nil {
		l.derived.Store(user, saltedLogin{password, keys})
	}
	return keys, err
}

// channelBinding ties a login to the server's certificate, if it is known which one the client was shown.
func channelBinding(config *tls.Config) (binding scram.ChannelBinding) {
	if config == nil || len(config.Certificates) != 1 || config.GetCertificate != nil || config.Certificates[0].Leaf == nil {
		return binding
	}
	leaf := config.Certificates[0].Leaf
	if leaf.SignatureAlgorithm == x509.PureEd25519 {
		return binding // it names no hash to bind with
	}
	binding, _ = scram.NewTLSServerEndpointBinding(&tls.ConnectionState{PeerCertificates: []*x509.Certificate{leaf}})
	return binding
}

func (c *conn) authenticate(user string) error {
	binding, offer := channelBinding(c.tls), mechanism+"\x00\x00"
	if binding.IsSupported() {
		offer = boundMechanism + "\x00" + offer
	}
	first, err := c.challenge(authSASL, offer)
	if err != nil {
		return err
	}
	chosen, opening := string(first.Text()), first.Cell()
	if !first.Done() || chosen != mechanism && (chosen != boundMechanism || !binding.IsSupported()) {
		return violation("client selected an invalid SASL authentication mechanism").WithHint("use " + mechanism)
	}
	if opening == nil { // a client may wait to be asked
		asked, err := c.challenge(authSASLContinue, "")
		if err != nil {
			return err
		}
		opening = asked.Rest
	}
	exchange, err := openSCRAM(string(opening), chosen == boundMechanism, binding)
	if err != nil {
		return err
	}
	password, known := c.host.Password(user)
	keys, err := c.server.logins.keysFor(user, password, known)
	if err != nil {
		return err
	}
	proof, err := c.challenge(authSASLContinue, exchange.challenge(keys))
	if err != nil {
		return err
	}
	signature, valid := exchange.verify(string(proof.Rest), keys)
	if !valid || !known {
		return sqlerr.New(sqlerr.WrongPassword, "password authentication failed for user %q", user)
	}
	c.sendAuthentication(authSASLFinal, signature)
	c.sendAuthentication(authOK, "")
	return nil
}

func (c *conn) sendAuthentication(step int, data string) {
	out, start := wire.Begin(c.net.Out, wire.Authentication)
	c.net.Out = wire.End(append(wire.AppendInt32(out, step), data...), start)
}

// challenge sends one step, and returns the body of the client's answer.
func (c *conn) challenge(step int, data string) (wire.Reader, error) {
	c.sendAuthentication(step, data)
	kind, err := c.net.Peek(1)
	if err != nil {
		return wire.Reader{}, err
	}
	if kind[0] != wire.Password {
		return wire.Reader{}, violation("expected SASL response, got message type %d", kind[0])
	}
	c.net.Discard(1)
	return c.readLoginPacket()
}
