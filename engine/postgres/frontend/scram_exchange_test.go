package frontend

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"testing"

	"github.com/xdg-go/scram"
)

// TestSCRAMChecksAllThatIsSaid plays a client whose proof fits whatever it says, so that each check must hold by itself.
func TestSCRAMChecksAllThatIsSaid(t *testing.T) {
	const plus = "p=tls-server-end-point,,"
	keys, err := new(logins).keysFor("app", "right", true)
	if err != nil {
		t.Fatal(err)
	}
	offered := scram.ChannelBinding{Type: scram.ChannelBindingTLSServerEndpoint, Data: []byte("ours")}
	for title, c := range map[string]struct {
		opening, bound, nonceTail, password string
		binding                             scram.ChannelBinding
		binds, valid                        bool
	}{
		"an unescaped name":       {opening: "n,,n=cn=app,r=x", bound: "n,,", password: "right", valid: true},
		"an escaped name":         {opening: "y,,n=a=2Cb=3D,r=x", bound: "y,,", password: "right", valid: true},
		"a binding":               {opening: plus + "n=,r=x", bound: plus + "ours", password: "right", binding: offered, binds: true, valid: true},
		"a binding not taken up":  {opening: "n,,n=,r=x", bound: "n,,", password: "right", binding: offered, valid: true},
		"a wrong password":        {opening: "n,,n=,r=x", bound: "n,,", password: "wrong"},
		"another nonce":           {opening: "n,,n=,r=x", bound: "n,,", password: "right", nonceTail: "x"},
		"another header":          {opening: "n,,n=,r=x", bound: "y,,", password: "right"},
		"another channel":         {opening: plus + "n=,r=x", bound: plus + "theirs", password: "right", binding: offered, binds: true},
		"an offer that was lost":  {opening: "y,,n=,r=x", bound: "y,,", password: "right", binding: offered},
		"a binding left out":      {opening: "n,,n=,r=x", bound: "n,,", password: "right", binding: offered, binds: true},
		"a binding without -PLUS": {opening: plus + "n=,r=x", bound: plus, password: "right", binding: offered},
		"another identity":        {opening: "n,a=root,n=,r=x", bound: "n,,", password: "right"},
		"no nonce":                {opening: "n,,n=", bound: "n,,", password: "right"},
	} {
		e, err := openSCRAM(c.opening, c.binds, c.binding)
		valid := err == nil
		if valid {
			answer := "c=" + base64.StdEncoding.EncodeToString([]byte(c.bound)) + "," + e.nonce + c.nonceTail
			_, valid = e.verify(answer+",p="+proofOf(t, c.password, keys.KeyFactors, e.opening+","+e.challenge(keys)+","+answer), keys)
		}
		if valid != c.valid {
			t.Errorf("%s: valid is %t (%v)", title, valid, err)
		}
	}
}

func proofOf(t *testing.T, password string, factors scram.KeyFactors, said string) string {
	salted, err := pbkdf2.Key(sha256.New, password, []byte(factors.Salt), factors.Iters, sha256.Size)
	if err != nil {
		t.Fatal(err)
	}
	key := sign(salted, "Client Key")
	stored := sha256.Sum256(key)
	subtle.XORBytes(key, key, sign(stored[:], said))
	return base64.StdEncoding.EncodeToString(key)
}
