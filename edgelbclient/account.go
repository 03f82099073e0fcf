package edgelbclient

import (
	"bytes"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/edgesync/edgesync/internal/text/textfile"
)

const (
	maxAccount = 256 << 10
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
// RSA key as PEM, in PKCS#8 or PKCS#1. Its login_endpoint is not used.
//
// The text may be UTF-8, or UTF-16 with a byte-order mark. An error never
// quotes data.
func ParseServiceAccount(data []byte) (*ServiceAccount, error) {
	account, err := readAccount(data)
	if err != nil {
		return nil, fmt.Errorf("read the service account: %w", err)
	}
	return account, nil
}

func readAccount(data []byte) (*ServiceAccount, error) {
	if len(data) > maxAccount {
		return nil, fmt.Errorf("it is larger than %d KiB, so it must be something else", maxAccount>>10)
	}
	data, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	switch data = bytes.TrimSpace(data); {
	case len(data) == 0:
		return nil, errors.New("it is empty")
	case bytes.HasPrefix(data, []byte("-----BEGIN")):
		return nil, errors.New(`it is a bare key; give JSON with "uid" and "private_key"`)
	case data[0] != '{':
		return nil, errors.New(`it is not a JSON object; give JSON with "uid" and "private_key", not in base64 or in quotes`)
	}

	var secret struct {
		Scheme     string `json:"scheme"`
		UID        string `json:"uid"`
		PrivateKey string `json:"private_key"`
	}
	// The decoder's errors can quote the text.
	switch err := json.Unmarshal(data, &secret); {
	case err != nil && json.Valid(data):
		return nil, errors.New(`"scheme", "uid" and "private_key" must be strings`)
	case err != nil:
		return nil, errors.New("its JSON is malformed or cut short; JSON has no comments, trailing commas or raw line breaks in a string")
	case secret.Scheme != "" && !strings.EqualFold(secret.Scheme, "RS256"):
		return nil, errors.New(`its "scheme" is not RS256`)
	case strings.TrimSpace(secret.UID) == "":
		return nil, errors.New(`it has no "uid"; if the account is inside {"value": ...}, give that value`)
	case secret.PrivateKey == "":
		return nil, errors.New(`it has no "private_key"`)
	}
	key, err := readKey(secret.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf(`its "private_key" %w`, err)
	}
	return &ServiceAccount{UID: strings.TrimSpace(secret.UID), key: hide(key)}, nil
}

// readKey parses an RSA key. Its errors complete a sentence about the key.
func readKey(text string) (*rsa.PrivateKey, error) {
	block, _ := pem.Decode([]byte(text))
	switch {
	case strings.Contains(text, "BEGIN ENCRYPTED") || strings.Contains(text, ",ENCRYPTED"):
		return nil, errors.New("is encrypted; remove its passphrase")
	case block != nil && strings.HasSuffix(block.Type, "PUBLIC KEY"):
		return nil, errors.New("is a public key; give the private one")
	case block == nil:
		return nil, errors.New("is not a complete PEM private key: it is cut short, is not base64, or has lost its line breaks")
	}
	key, err := x509.ParsePKCS1PrivateKey(block.Bytes)
	if err != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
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
