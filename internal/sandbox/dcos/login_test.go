package dcos

import (
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const listRoot = "GET " + storePath + "?list=true"

func (c *client) accountKey(uid string) *rsa.PrivateKey {
	data, err := c.NewAccount(uid)
	must(c.t, err)
	var account map[string]string
	must(c.t, json.Unmarshal(data, &account))
	if account["scheme"] != "RS256" || account["uid"] != uid || account["login_endpoint"] != c.URL()+loginPath {
		c.t.Errorf("got scheme %q, uid %q and endpoint %q", account["scheme"], account["uid"], account["login_endpoint"])
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(account["private_key"]))
	must(c.t, err)
	return key
}

func (c *client) logIn(uid string, method jwt.SigningMethod, key *rsa.PrivateKey, claims jwt.MapClaims, status int) string {
	c.t.Helper()
	signed, err := jwt.NewWithClaims(method, claims).SignedString(key)
	must(c.t, err)
	var answer struct{ Token string }
	body := c.expect("POST "+loginPath, mediaJSON, fmt.Sprintf(`{"uid":%q,"token":%q}`, uid, signed), status, mediaJSON)
	must(c.t, json.Unmarshal([]byte(body), &answer))
	return answer.Token
}

func living(uid string, life time.Duration) jwt.MapClaims {
	return jwt.MapClaims{"uid": uid, "exp": time.Now().Add(life).Unix()}
}

func TestLogin(t *testing.T) {
	t.Parallel()
	c := newClient(t, Options{})
	key, otherKey := c.accountKey("sync"), c.accountKey("other")
	rs256 := jwt.SigningMethodRS256
	for _, tc := range []struct {
		name, uid string
		method    jwt.SigningMethod
		key       *rsa.PrivateKey
		claims    jwt.MapClaims
		want      int
	}{
		{"five minutes", "sync", rs256, key, living("sync", 5*time.Minute), 200},
		{"ten minutes", "sync", rs256, key, living("sync", 10*time.Minute), 200},
		{"eleven minutes", "sync", rs256, key, living("sync", 11*time.Minute), 401},
		{"expired", "sync", rs256, key, living("sync", -time.Minute), 401},
		{"no expiry", "sync", rs256, key, jwt.MapClaims{"uid": "sync"}, 401},
		{"another account's key", "sync", rs256, otherKey, living("sync", time.Minute), 401},
		{"another account's claim", "sync", rs256, key, living("other", time.Minute), 401},
		{"an unknown account", "nobody", rs256, key, living("nobody", time.Minute), 401},
		{"another algorithm", "sync", jwt.SigningMethodRS512, key, living("sync", time.Minute), 401},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := *c
			c.t = t
			before := c.Logins()
			token := c.logIn(tc.uid, tc.method, tc.key, tc.claims, tc.want)
			if ok := tc.want == 200; (token != "") != ok || (c.Logins() == before+1) != ok {
				t.Errorf("got a token of %d bytes and %d more logins", len(token), c.Logins()-before)
			}
		})
	}
	c.expect("POST "+loginPath, mediaJSON, "{", 400, mediaJSON)
	c.expect("GET "+loginPath, "", "", 405, mediaJSON)
}

func TestTokensExpire(t *testing.T) {
	t.Parallel()
	c := newClient(t, Options{TokenLife: time.Hour})
	key := c.accountKey("sync")
	logIn := func() string {
		token := c.logIn("sync", jwt.SigningMethodRS256, key, living("sync", time.Minute), 200)
		c.auth = "token=" + token
		return token
	}

	var stated claims
	_, _, err := jwt.NewParser().ParseUnverified(logIn(), &stated)
	must(t, err)
	if life := time.Until(stated.ExpiresAt.Time); stated.UID != "sync" || life > time.Hour || life < 59*time.Minute {
		t.Errorf("the token states uid %q and a life of %s", stated.UID, life)
	}
	c.expect(listRoot, "", "", 200, "")
	c.ExpireTokens()
	c.expect(listRoot, "", "", 401, "text/html")
	logIn()
	c.expect(listRoot, "", "", 200, "")
	c.SetTokenLife(time.Nanosecond)
	logIn()
	c.expect(listRoot, "", "", 401, "text/html")
}
