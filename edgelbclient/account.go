package edgelbclient

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/edgesync/edgesync/internal/text/textfile"
)

const (
	maxAccount = 256 << 10
	// maxWrappers allows for base64 in a Secret's base64, in quotes.
	maxWrappers = 3
	// loginTokenLife is half of what DC/OS allows, so that its clock may be
	// five minutes ahead or behind.
	loginTokenLife = 5 * time.Minute
)

// A ServiceAccount is a DC/OS identity and its private key. It comes from
// [ParseServiceAccount]. Printing or encoding it reveals only the UID.
type ServiceAccount struct {
	UID string
	key hidden[*rsa.PrivateKey]
}

// String returns the UID.
func (a ServiceAccount) String() string { return a.UID }

// ParseServiceAccount reads the JSON of a DC/OS service account secret, with an
// RSA key in PKCS#8 or PKCS#1. Its login_endpoint is not used.
//
// The text may be UTF-8, or UTF-16 with a byte-order mark, and be wrapped in
// base64, in a JSON string or in the secret store's {"value": ...}. The key's
// line breaks may be raw, escaped twice or lost. An error never quotes data.
func ParseServiceAccount(data []byte) (*ServiceAccount, error) {
	account, err := readAccount(data, maxWrappers)
	if err != nil {
		return nil, fmt.Errorf("read the service account: %w", err)
	}
	return account, nil
}

var errNoAccount = errors.New(`it is not a JSON object, nor one in base64; give JSON with "uid" and "private_key", and no comment or Markdown around it`)

func readAccount(data []byte, wrappers int) (*ServiceAccount, error) {
	if len(data) > maxAccount {
		return nil, fmt.Errorf("it is larger than %d KiB, so it must be something else", maxAccount>>10)
	}
	data, err := textfile.Decode(data)
	if fault, ok := errors.AsType[*textfile.Error](err); ok {
		if wrappers < maxWrappers {
			return nil, errNoAccount // it only looked like base64
		}
		return nil, errors.New("it " + fault.Reason)
	}
	// A shell's echo turns the key's \n into line breaks, which JSON forbids in
	// a string. Nothing here depends on them.
	text := strings.Join(strings.Fields(string(data)), " ")
	inner, wrapped := unwrapAccount(text)
	switch {
	case text == "":
		return nil, errors.New("it is empty")
	case strings.HasPrefix(text, "-----BEGIN"):
		return nil, errors.New(`it is a bare key; give JSON with "uid" and "private_key"`)
	case wrapped && wrappers > 0:
		return readAccount(inner, wrappers-1)
	case text[0] != '{':
		return nil, errNoAccount
	}

	var secret struct {
		Scheme     string `json:"scheme"`
		UID        string `json:"uid"`
		PrivateKey string `json:"private_key"`
	}
	// The decoder's errors can quote the text.
	switch err := json.Unmarshal([]byte(text), &secret); {
	case err != nil && json.Valid([]byte(text)):
		return nil, errors.New(`"scheme", "uid" and "private_key" must be strings`)
	case err != nil:
		return nil, errors.New("its JSON is malformed or cut short; JSON has no comments or trailing commas")
	case secret.Scheme != "" && !strings.EqualFold(secret.Scheme, "RS256"):
		return nil, errors.New(`its "scheme" is not RS256`)
	case strings.TrimSpace(secret.UID) == "":
		return nil, errors.New(`it has no "uid"`)
	case secret.PrivateKey == "":
		return nil, errors.New(`it has no "private_key"`)
	}
	key, err := readKey(secret.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf(`its "private_key" %w`, err)
	}
	return &ServiceAccount{UID: strings.TrimSpace(secret.UID), key: hide(key)}, nil
}

// unwrapAccount takes off one layer of quotes, base64 or {"value": ...}.
func unwrapAccount(text string) ([]byte, bool) {
	var stored struct{ Value, UID string }
	if json.Unmarshal([]byte(text), &stored.Value) == nil || json.Unmarshal([]byte(text), &stored) == nil {
		return []byte(stored.Value), stored.Value != "" && stored.UID == ""
	}
	data, err := fromBase64(text)
	return data, err == nil
}

var base64Noise = strings.NewReplacer(" ", "", "\t", "", "=", "", `\n`, "", `\r`, "", "-", "+", "_", "/")

// fromBase64 takes either alphabet, and ignores padding and line breaks.
func fromBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(base64Noise.Replace(text))
}

// privateKeyBlock stands in for encoding/pem, which needs the line breaks.
var privateKeyBlock = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----([^-]*)-----END `)

// readKey's errors complete a sentence about the key.
func readKey(text string) (*rsa.PrivateKey, error) {
	block := privateKeyBlock.FindStringSubmatch(text)
	switch {
	case strings.Contains(text, "BEGIN ENCRYPTED") || strings.Contains(text, ",ENCRYPTED"):
		return nil, errors.New("is encrypted; remove its passphrase")
	case block == nil && strings.Contains(text, "PUBLIC KEY-----"):
		return nil, errors.New("is a public key; give the private one")
	case block == nil:
		return nil, errors.New("is not a complete PEM private key")
	}
	der, err := fromBase64(block[1])
	if err != nil {
		return nil, errors.New("is damaged: it is not base64")
	}
	key, err := x509.ParsePKCS1PrivateKey(der)
	if err != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(der)
		key, _ = parsed.(*rsa.PrivateKey)
	}
	if key == nil {
		return nil, errors.New("is damaged, or is not an RSA key in PKCS#8 or PKCS#1")
	}
	return key, nil
}

// loginToken returns the proof of identity that a login presents.
func (a *ServiceAccount) loginToken(now time.Time) (string, error) {
	if a == nil || a.key == nil {
		return "", errors.New("the service account has no key")
	}
	claims := jwt.MapClaims{"uid": a.UID, "exp": now.Add(loginTokenLife).Unix()}
	token, err := jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(a.key())
	if err != nil {
		return "", fmt.Errorf("sign the login token: %w", err)
	}
	return token, nil
}
