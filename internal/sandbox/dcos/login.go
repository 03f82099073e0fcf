package dcos

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	loginPath         = "/acs/api/v1/auth/login"
	defaultTokenLife  = 5 * 24 * time.Hour
	maxLoginTokenLife = 10 * time.Minute
)

type claims struct {
	UID string `json:"uid"`
	jwt.RegisteredClaims
}

// NewAccount registers a service account, or gives it a new key, and returns
// its secret: the JSON that a service logs in with.
func (s *Server) NewAccount(uid string) ([]byte, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, fmt.Errorf("generate the key of account %q: %w", uid, err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encode the key of account %q: %w", uid, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.accounts[uid] = &key.PublicKey
	return json.Marshal(map[string]string{
		"scheme":         "RS256",
		"uid":            uid,
		"private_key":    string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})),
		"login_endpoint": s.url + loginPath,
	})
}

// SetTokenLife sets how long later logins last. A token states its expiry in
// whole seconds, so it can end up to a second sooner. Zero means five days.
func (s *Server) SetTokenLife(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tokenLife = d
}

// ExpireTokens makes every token issued so far get 401, whatever it states.
func (s *Server) ExpireTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.tokens)
}

// Logins counts the logins that succeeded.
func (s *Server) Logins() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logins
}

func (s *Server) login(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		writeError(w, http.StatusMethodNotAllowed, "log in with POST")
		return
	}
	var body struct{ UID, Token string }
	if mediaType(r) != mediaJSON || json.NewDecoder(r.Body).Decode(&body) != nil {
		writeError(w, http.StatusBadRequest, "the body must be application/json")
		return
	}
	if err := s.verify(body.UID, body.Token); err != nil {
		writeError(w, http.StatusUnauthorized, err.Error())
		return
	}
	token, err := s.issue(body.UID)
	if err != nil {
		writeError(w, http.StatusInternalServerError, err.Error())
		return
	}
	writeJSON(w, http.StatusOK, map[string]string{"token": token})
}

func (s *Server) verify(uid, loginToken string) error {
	s.mu.Lock()
	key := s.accounts[uid]
	s.mu.Unlock()
	if key == nil {
		return fmt.Errorf("there is no account %q", uid)
	}
	var c claims
	_, err := jwt.ParseWithClaims(loginToken, &c, func(*jwt.Token) (any, error) { return key, nil },
		jwt.WithValidMethods([]string{"RS256"}), jwt.WithExpirationRequired())
	switch {
	case err != nil:
		return fmt.Errorf("verify the login token: %w", err)
	case c.UID != uid:
		return errors.New("the login token is for another account")
	case time.Until(c.ExpiresAt.Time) > maxLoginTokenLife:
		return fmt.Errorf("the login token lives longer than %s", maxLoginTokenLife)
	}
	return nil
}

func (s *Server) issue(uid string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	expiry := jwt.NewNumericDate(time.Now().Add(cmp.Or(s.tokenLife, defaultTokenLife)))
	c := claims{UID: uid, RegisteredClaims: jwt.RegisteredClaims{ID: rand.Text(), ExpiresAt: expiry}}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, c).SignedString(s.signingKey)
	if err != nil {
		return "", fmt.Errorf("sign a token: %w", err)
	}
	s.tokens[token] = expiry.Time
	s.logins++
	return token, nil
}

func (s *Server) loggedIn(r *http.Request) bool {
	header := r.Header.Get("Authorization")
	token, ok := strings.CutPrefix(header, "token=")
	if !ok {
		token, ok = strings.CutPrefix(header, "Bearer ")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return ok && time.Now().Before(s.tokens[token])
}
