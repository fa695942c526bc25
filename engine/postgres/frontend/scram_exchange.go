package frontend

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/xdg-go/scram"
)

// scramExchange is the server's side of RFC 5802. The library's refuses a user name with an unescaped =,
// which drivers send because Postgres ignores that name.
type scramExchange struct {
	opening string // the client's first message, without its header
	nonce   string
	bound   string // the header, and the channel's binding if it is used
}

func openSCRAM(message string, binds bool, binding scram.ChannelBinding) (*scramExchange, error) {
	fields := strings.Split(message, ",")
	if len(fields) < 4 || fields[1] != "" || !strings.HasPrefix(fields[2], "n=") || !strings.HasPrefix(fields[3], "r=") {
		return nil, violation("malformed SCRAM message").Because("it needs a user name and a nonce, and takes no authorization identity")
	}
	e := &scramExchange{opening: strings.Join(fields[2:], ","), nonce: fields[3] + rand.Text(), bound: fields[0] + ",,"}
	switch flag := fields[0]; {
	case binds && flag == "p="+string(binding.Type):
		e.bound += string(binding.Data)
	case binds, flag != "n" && flag != "y":
		return nil, violation("malformed SCRAM message").Because("only " + boundMechanism + " binds the channel, and it must, by tls-server-end-point")
	case flag == "y" && binding.IsSupported(): // someone has taken the offer out on its way
		return nil, violation("SCRAM channel binding negotiation error").Because("the client did not see that this server supports channel binding")
	}
	return e, nil
}

func (e *scramExchange) challenge(keys scram.StoredCredentials) string {
	return fmt.Sprintf("%s,s=%s,i=%d", e.nonce, base64.StdEncoding.EncodeToString([]byte(keys.Salt)), keys.Iters)
}

// verify checks the client's last message, and gives the server's.
func (e *scramExchange) verify(message string, keys scram.StoredCredentials) (signature string, valid bool) {
	answer, encodedProof, _ := strings.Cut(message, ",p=")
	proof, err := base64.StdEncoding.DecodeString(encodedProof)
	echo := "c=" + base64.StdEncoding.EncodeToString([]byte(e.bound)) + "," + e.nonce + ","
	if err != nil || len(proof) != sha256.Size || !strings.HasPrefix(answer+",", echo) {
		return "", false
	}
	said := e.opening + "," + e.challenge(keys) + "," + answer
	var clientKey [sha256.Size]byte
	subtle.XORBytes(clientKey[:], proof, sign(keys.StoredKey, said))
	if stored := sha256.Sum256(clientKey[:]); !hmac.Equal(stored[:], keys.StoredKey) {
		return "", false
	}
	return "v=" + base64.StdEncoding.EncodeToString(sign(keys.ServerKey, said)), true
}

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}
