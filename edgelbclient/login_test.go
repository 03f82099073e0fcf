package edgelbclient_test

import (
	"context"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/edgesync/edgesync/edgelbclient"
)

// cluster is a DC/OS in memory, for tests that move a fake clock. Its fields
// may be set while no request runs.
type cluster struct {
	client *edgelbclient.Client
	auth   edgelbclient.Authenticator

	life    time.Duration // of a token
	skew    time.Duration // added to the expiry that a token states
	broken  http.HandlerFunc
	foreign bool // the API takes no token at all

	mu       sync.Mutex
	tokens   map[string]time.Time
	logins   int
	requests int
}

func newCluster(t *testing.T, account func() (*edgelbclient.ServiceAccount, error)) *cluster {
	t.Helper()
	c := &cluster{life: time.Hour, tokens: map[string]time.Time{}}
	httpClient := &http.Client{Transport: inMemory(c.serve)}
	c.auth = must(edgelbclient.NewLogin(memoryURL, httpClient, account))
	c.client = newClient(t, edgelbclient.Config{BaseURL: memoryURL, HTTPClient: httpClient, Auth: c.auth})
	return c
}

func (c *cluster) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/acs/api/v1/auth/login" {
		c.login(w, r)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests++
	switch {
	case c.foreign || !time.Now().Before(c.tokens[r.Header.Get("Authorization")]):
		answer(401, htmlType, "<title>Unauthorized</title>")(w, r)
	case r.Method == http.MethodDelete:
		w.WriteHeader(204)
	default:
		answer(200, textType, "pong")(w, r)
	}
}

func (c *cluster) login(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	c.logins++
	serial, broken := c.logins, c.broken
	c.mu.Unlock()
	if broken != nil {
		broken(w, r)
		return
	}
	c.issue(w, r, serial)
}

func (c *cluster) issue(w http.ResponseWriter, r *http.Request, serial int) {
	var sent struct{ UID, Token string }
	var claims struct {
		jwt.RegisteredClaims
		UID string `json:"uid"`
	}
	_ = json.NewDecoder(r.Body).Decode(&sent)
	_, err := jwt.ParseWithClaims(sent.Token, &claims, func(*jwt.Token) (any, error) { return accountKey().Public(), nil },
		jwt.WithValidMethods([]string{"RS256"}), jwt.WithExpirationRequired())
	if err != nil || sent.UID != "edgesync" || claims.UID != sent.UID || time.Until(claims.ExpiresAt.Time) > 5*time.Minute {
		answer(401, jsonType, `{"description":"bad login token"}`)(w, r)
		return
	}
	expiry := time.Now().Add(c.life)
	stated := jwt.RegisteredClaims{ID: strconv.Itoa(serial), ExpiresAt: jwt.NewNumericDate(expiry.Add(c.skew))}
	token := must(jwt.NewWithClaims(jwt.SigningMethodHS256, stated).SignedString([]byte("the cluster's own signing secret")))
	c.mu.Lock()
	c.tokens["token="+token] = expiry
	c.mu.Unlock()
	answer(200, jsonType, `{"token":"`+token+`"}`)(w, r)
}

// ping expects a read to succeed, and a total of logins by then.
func (c *cluster) ping(t *testing.T, logins int) {
	t.Helper()
	if err := c.client.Ping(t.Context()); err != nil || c.logins != logins {
		t.Fatalf("error is %v after %d logins, want none after %d", err, c.logins, logins)
	}
}

// onCluster runs a test in which time.Sleep only moves the fake clock.
func onCluster(t *testing.T, test func(*testing.T, *cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newCluster(t, testAccount)) })
}

func TestTokenIsRenewedAtHalfItsLife(t *testing.T) {
	onCluster(t, func(t *testing.T, c *cluster) {
		c.ping(t, 1)
		time.Sleep(29 * time.Minute)
		c.ping(t, 1)
		time.Sleep(2 * time.Minute)
		if err := c.client.DeletePool(t.Context(), "web"); err != nil || c.logins != 1 {
			t.Errorf("a write with a valid token: error is %v after %d logins", err, c.logins)
		}
		c.ping(t, 2)
		time.Sleep(2 * time.Hour)
		if err := c.client.DeletePool(t.Context(), "web"); err != nil || c.logins != 3 {
			t.Errorf("a write with an expired token: error is %v after %d logins", err, c.logins)
		}
		if c.requests != 5 {
			t.Errorf("5 calls took %d requests", c.requests)
		}
	})
}

func TestOldTokenServesWhileRenewalFails(t *testing.T) {
	for name, broken := range map[string]http.HandlerFunc{
		"an error": answer(503, textType, "down"),
		"a hang":   func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, func(t *testing.T, c *cluster) {
				c.ping(t, 1)
				c.broken = broken
				time.Sleep(40 * time.Minute)
				c.ping(t, 2)
				c.ping(t, 2)
				time.Sleep(20 * time.Minute)
				if err := c.client.Ping(t.Context()); err == nil || !strings.Contains(err.Error(), "log in to DC/OS") {
					t.Errorf("after expiry, error is %v", err)
				}
				c.broken = nil
				time.Sleep(15 * time.Second)
				c.ping(t, 4)
			})
		})
	}
}

func TestAfterA401OnlyAReadIsSentAgain(t *testing.T) {
	onCluster(t, func(t *testing.T, c *cluster) {
		c.ping(t, 1)
		for _, name := range writeCalls {
			clear(c.tokens)
			logins, requests := c.logins, c.requests
			if err := calls[name](t.Context(), c.client); !errors.Is(err, edgelbclient.ErrDenied) || c.requests != requests+1 {
				t.Errorf("%s: error is %v after %d requests", name, err, c.requests-requests)
			}
			c.ping(t, logins+1)
			if c.requests != requests+2 {
				t.Errorf("%s: the refused token was used again", name)
			}
		}
		clear(c.tokens)
		c.ping(t, c.logins+1)
	})
}

func TestConcurrentCallersShareALogin(t *testing.T) {
	onCluster(t, func(t *testing.T, c *cluster) {
		c.broken = func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			c.issue(w, r, int(time.Now().Unix()))
		}
		for round, prepare := range []func(){func() {}, func() { clear(c.tokens) }, func() { time.Sleep(40 * time.Minute) }} {
			prepare()
			var wg sync.WaitGroup
			for range 20 {
				wg.Go(func() {
					if err := c.client.Ping(t.Context()); err != nil {
						t.Error(err)
					}
				})
			}
			wg.Wait()
			if c.logins != round+1 {
				t.Fatalf("%d logins after round %d", c.logins, round+1)
			}
		}
	})
}

func TestCallersGiveUpIndependently(t *testing.T) {
	onCluster(t, func(t *testing.T, c *cluster) {
		c.broken = func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-time.After(5 * time.Second):
				c.issue(w, r, 0)
			case <-r.Context().Done():
			}
		}
		var wg sync.WaitGroup
		// The first logs in, and the others wait for it.
		for _, patience := range []time.Duration{2 * time.Second, time.Second, time.Minute} {
			wg.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				start := time.Now()
				err := c.client.Ping(ctx)
				if took := time.Since(start); errors.Is(err, context.DeadlineExceeded) != (patience < time.Minute) || took != min(patience, 7*time.Second) {
					t.Errorf("with %v to spare: error is %v after %v", patience, err, took)
				}
			})
			synctest.Wait()
		}
		wg.Wait()
	})
}

func TestLoginsAreBackedOff(t *testing.T) {
	for name, fault := range map[string]func(*cluster){
		"the login is refused":     func(c *cluster) { c.broken = answer(401, jsonType, `{"description":"unknown uid"}`) },
		"every token gets its 401": func(c *cluster) { c.foreign = true },
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, func(t *testing.T, c *cluster) {
				fault(c)
				for range 600 {
					if err := c.client.Ping(t.Context()); !matchesOnly(err, edgelbclient.ErrDenied) {
						t.Fatalf("error is %v", err)
					}
					time.Sleep(100 * time.Millisecond)
				}
				if c.logins < 5 || c.logins > 25 {
					t.Errorf("%d logins in a minute", c.logins)
				}
				c.broken, c.foreign = nil, false
				time.Sleep(15 * time.Second)
				c.ping(t, c.logins+1)
			})
		})
	}
}

func TestTokenThatSeemsExpiredOnArrivalIsUsed(t *testing.T) {
	onCluster(t, func(t *testing.T, c *cluster) {
		c.skew = -2 * time.Hour
		c.ping(t, 1)
		time.Sleep(59 * time.Minute)
		c.ping(t, 1)
		time.Sleep(2 * time.Minute)
		c.ping(t, 2)
	})
}

func TestAccountIsReadAtEachLogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		missing := errors.New("no such file")
		account, failure := new(edgelbclient.ServiceAccount), missing
		c := newCluster(t, func() (*edgelbclient.ServiceAccount, error) { return account, failure })
		if err := c.client.Ping(t.Context()); !errors.Is(err, missing) {
			t.Errorf("without the file, error is %v", err)
		}
		failure = nil
		time.Sleep(15 * time.Second)
		if err := c.client.Ping(t.Context()); err == nil || !strings.Contains(err.Error(), "has no key") {
			t.Errorf("without a key, error is %v", err)
		}
		account, failure = testAccount()
		time.Sleep(15 * time.Second)
		c.ping(t, 1)
	})
}

func TestFailedLoginIsNoVerdictOnThePool(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		answer(400, textType, string(must(io.ReadAll(r.Body))))(w, r)
	}
	for name, broken := range map[string]http.HandlerFunc{
		"a 400 that echoes the request": echo,
		"a 404":                         answer(404, jsonType, `{"code":404,"message":"no"}`),
		"a 409":                         answer(409, jsonType, `{}`),
		"a page":                        answer(200, htmlType, "<title>DC/OS</title>"),
		"no token":                      answer(200, jsonType, `{"token":null}`),
		"a token with a line break":     answer(200, jsonType, `{"token":"eyJ\nb"}`),
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, testAccount)
			c.broken = broken
			err := calls["UpdatePool"](t.Context(), c.client)
			if !matchesOnly(err, nil) || strings.Contains(err.Error(), "eyJ") || c.requests != 0 {
				t.Errorf("error is %v, and matches %v, after %d requests", err, sentinelOf(err), c.requests)
			}
		})
	}
}

func TestPrintingRevealsNoKeyOrToken(t *testing.T) {
	account := must(testAccount())
	c := newCluster(t, func() (*edgelbclient.ServiceAccount, error) { return account, nil })
	c.ping(t, 1)
	fixed := edgelbclient.Config{BaseURL: memoryURL, Auth: edgelbclient.BearerToken("hunter2")}
	type private struct {
		account edgelbclient.ServiceAccount
		auth    edgelbclient.Authenticator
	}
	forms := func(key *rsa.PrivateKey) []string {
		return []string{"hunter2", "eyJ", key.D.String()[:16], key.D.Text(16)[:16], fmt.Sprint(key.D.Bits()[0]), fmt.Sprintf("%x", key.D.Bits()[0])}
	}
	for _, value := range []any{
		account, *account, c.auth, c.client, fixed, fixed.Auth, newClient(t, fixed), must(edgelbclient.NewSecrets(fixed)),
		private{*account, c.auth}, private{auth: fixed.Auth},
	} {
		encoded, _ := json.Marshal(value)
		text := fmt.Sprintf("%v %+[1]v %#[1]v %[1]s %[1]q %[1]d %s", value, encoded)
		if slices.ContainsFunc(forms(accountKey()), func(secret string) bool { return strings.Contains(text, secret) }) {
			t.Errorf("a %T prints as %s", value, text)
		}
	}
}
