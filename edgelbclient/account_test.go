package edgelbclient_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/edgesync/edgesync/edgelbclient"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var accountKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })

func pemOf(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func accountPEM() string {
	return pemOf("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(accountKey())))
}

func accountJSON(key string) string {
	return string(must(json.MarshalIndent(map[string]string{
		"scheme": "RS256", "uid": "edgesync", "private_key": key, "login_endpoint": "http://127.0.0.1:1/unused",
	}, "", "\t")))
}

func testAccount() (*edgelbclient.ServiceAccount, error) {
	return edgelbclient.ParseServiceAccount([]byte(accountJSON(accountPEM())))
}

func TestAccountAsPeopleSaveIt(t *testing.T) {
	clean := accountJSON(accountPEM())
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
		return must(unicode.UTF16(order, mark).NewEncoder().String(text))
	}
	for name, text := range map[string]string{
		"PKCS#8":             clean,
		"PKCS#1":             accountJSON(pemOf("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(accountKey()))),
		"no scheme":          strings.Replace(clean, `"scheme": "RS256",`, "", 1),
		"a byte order mark":  "\ufeff" + clean,
		"CRLF":               strings.ReplaceAll(accountJSON(strings.ReplaceAll(accountPEM(), "\n", "\r\n")), "\n", "\r\n"),
		"UTF-16":             utf16(unicode.LittleEndian, unicode.UseBOM, clean),
		"UTF-16, big-endian": utf16(unicode.BigEndian, unicode.UseBOM, clean),
	} {
		t.Run(name, func(t *testing.T) {
			// The cluster checks the signature, so this shows that the key is whole.
			c := newCluster(t, func() (*edgelbclient.ServiceAccount, error) { return edgelbclient.ParseServiceAccount([]byte(text)) })
			c.ping(t, 1)
		})
	}
}

func TestBadAccountIsExplainedWithoutBeingQuoted(t *testing.T) {
	key := accountPEM()
	clean, lines := accountJSON(key), strings.Split(key, "\n")
	inBase64 := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	quoted := string(must(json.Marshal(clean)))
	_, other, _ := ed25519.GenerateKey(nil)
	for name, c := range map[string]struct{ text, want string }{
		"empty":                     {" \n", "it is empty"},
		"huge":                      {strings.Repeat(clean, 1000), "larger than"},
		"a file's name":             {"/etc/edgesync/hunter2.json", "not a JSON object"},
		"unmarked UTF-16":           {"{\x00}\x00", "no byte-order mark"},
		"a bare key":                {key, "a bare key"},
		"cut short":                 {clean[:900], "malformed or cut short"},
		"a numeric uid":             {`{"uid": 31337}`, "must be strings"},
		"no uid":                    {strings.Replace(clean, `"uid"`, `"id"`, 1), `no "uid"`},
		"no key":                    {`{"uid": "hunter2"}`, `no "private_key"`},
		"another scheme":            {strings.Replace(clean, "RS256", "hunter2", 1), "not RS256"},
		"not PEM":                   {accountJSON("hunter2"), "not a complete PEM"},
		"half a key":                {accountJSON(key[:500]), "not a complete PEM"},
		"a line missing":            {accountJSON(strings.Replace(key, lines[3], "", 1)), "is damaged"},
		"not base64":                {accountJSON(strings.Replace(key, lines[3], "!", 1)), "not base64"},
		"encrypted":                 {accountJSON(strings.ReplaceAll(key, "PRIVATE", "ENCRYPTED PRIVATE")), "passphrase"},
		"a public key":              {accountJSON(pemOf("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(accountKey().Public())))), "a public key"},
		"in base64":                 {inBase64(clean), "not in base64"},
		"a JSON string":             {quoted, "or in quotes"},
		"the secret store's answer": {`{"value": ` + quoted + `}`, "give that value"},
		"line breaks escaped twice": {strings.ReplaceAll(clean, `\n`, `\\n`), "lost its line breaks"},
		"line breaks left raw":      {strings.ReplaceAll(clean, `\n`, "\n"), "raw line breaks"},
		"line breaks lost":          {strings.ReplaceAll(clean, `\n`, ""), "lost its line breaks"},
		"not RSA":                   {accountJSON(pemOf("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(other)))), "not an RSA key"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := edgelbclient.ParseServiceAccount([]byte(c.text))
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("error is %v, want one with %q", err, c.want)
			}
			for _, content := range []string{"hunter2", "31337", lines[1][:12], lines[5][:12]} {
				if strings.Contains(err.Error(), content) {
					t.Errorf("error %q quotes %q", err, content)
				}
			}
		})
	}
}

func FuzzParseServiceAccount(f *testing.F) {
	f.Add([]byte(accountJSON(accountPEM())))
	f.Add([]byte(`{"value": "eyJ1aWQiOiJhIn0="}`))
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		account, err := edgelbclient.ParseServiceAccount(data)
		if (account == nil) == (err == nil) || err == nil && account.UID == "" || err != nil && len(err.Error()) > 200 {
			t.Errorf("account %v, error %v", account, err)
		}
	})
}
