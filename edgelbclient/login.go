package edgelbclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/golang-jwt/jwt/v5"
)

const (
	loginTimeout  = 10 * time.Second
	maxLoginPause = 10 * time.Second
	maxLoginReply = 64 << 10
	// unknownLife is assumed of a token that does not tell when it expires. A
	// wrong guess costs one 401.
	unknownLife = 24 * time.Hour
)

// NewLogin returns an Authenticator that logs a service account in at dcosURL,
// such as https://master.mesos. It sends no request. A nil httpClient means
// [http.DefaultClient].
//
// It calls account before each login, never twice at once, so a key in a file
// can be replaced while the program runs.
//
// It logs in on first use, once half of a token's life has passed, and after a
// 401. While renewal fails, the old token serves until it expires. After a
// failure, requests that need a login fail at once for a pause that grows to
// about 10 seconds.
func NewLogin(dcosURL string, httpClient *http.Client, account func() (*ServiceAccount, error)) (Authenticator, error) {
	if account == nil {
		return nil, errors.New("configure the DC/OS login: no service account")
	}
	r, err := newRemote(Config{BaseURL: dcosURL, HTTPClient: httpClient, Timeout: loginTimeout})
	if err != nil {
		return nil, fmt.Errorf("configure the DC/OS login: %w", err)
	}
	pauses := backoff.NewExponentialBackOff(backoff.WithMaxInterval(maxLoginPause), backoff.WithMaxElapsedTime(0))
	return &login{remote: r, account: account, pauses: pauses}, nil
}

type login struct {
	remote  *remote
	account func() (*ServiceAccount, error)

	mu      sync.Mutex
	session *session      // nil without a token
	running chan struct{} // closed when the login in progress ends; nil if none is
	// refusals counts the tokens in a row that were refused on their first use.
	refusals int
	pauses   backoff.BackOff
	retryAt  time.Time
	failure  error // why there is no login before retryAt
}

// session is one token that DC/OS has issued.
type session struct {
	header             hidden[string]
	renewAt, expiresAt time.Time
	accepted           bool
}

func (l *login) String() string { return "DC/OS login at " + l.remote.site }

func (l *login) authorization(ctx context.Context, mayWait bool) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		now := time.Now()
		s := l.session
		valid := s != nil && now.Before(s.expiresAt)
		paused := now.Before(l.retryAt)
		due := valid && !now.Before(s.renewAt)
		renewNow := due && mayWait && !paused && l.running == nil
		switch {
		case valid && !renewNow:
			return s.header(), nil
		case ctx.Err() != nil:
			return "", ctx.Err()
		case l.running != nil:
			running := l.running
			l.unlocked(func() {
				select {
				case <-running:
				case <-ctx.Done():
				}
			})
		case paused:
			return "", l.failure
		default:
			if fresh := l.renew(ctx, valid); fresh != nil {
				return fresh.header(), nil
			}
		}
	}
}

func (l *login) unlocked(f func()) {
	l.mu.Unlock()
	defer l.mu.Lock()
	f()
}

// renew logs in while others wait or use the old token. If it returns nil, a
// pause has begun or ctx has ended.
func (l *login) renew(ctx context.Context, early bool) *session {
	l.running = make(chan struct{})
	defer func() {
		close(l.running)
		l.running = nil
	}()
	var fresh *session
	var err error
	l.unlocked(func() { fresh, err = l.logIn(ctx) })
	switch {
	case err == nil:
		l.session = fresh
	// One caller's giving up must not fail those who wait for a token. An early
	// renewal pauses all the same, or a hanging login would stall every caller.
	case ctx.Err() == nil || early:
		l.pause(fmt.Errorf("log in to DC/OS: %w", err))
	}
	return fresh
}

func (l *login) pause(reason error) {
	l.failure, l.retryAt = reason, time.Now().Add(l.pauses.NextBackOff())
}

func (l *login) refused(header string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.session
	if s == nil || s.header() != header {
		return true // a late reply about a token that is already gone
	}
	l.session = nil
	if !s.accepted {
		l.refusals++
	}
	if l.refusals < 2 {
		return true
	}
	l.pause(fmt.Errorf("%w: the server refuses fresh tokens from %s; check that both belong to one cluster", ErrDenied, l.remote.site))
	return false
}

func (l *login) accepted(header string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.session; s != nil && !s.accepted && s.header() == header {
		s.accepted, l.refusals = true, 0
		l.pauses.Reset()
	}
}

func (l *login) logIn(ctx context.Context) (*session, error) {
	account, err := l.account()
	if err != nil {
		return nil, err
	}
	proof, err := account.loginToken(time.Now())
	if err != nil {
		return nil, err
	}
	req := request{
		method: http.MethodPost,
		path:   "/acs/api/v1/auth/login",
		limit:  maxLoginReply,
		// A caller must not take the login's 400 or 409 for a verdict on its pool.
		classify: func(*reply) error { return nil },
	}
	if req.body, err = json.Marshal(map[string]string{"uid": account.UID, "token": proof}); err != nil {
		return nil, err
	}
	body, err := l.remote.fetch(ctx, req)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Token string `json:"token"`
	}
	if json.Unmarshal([]byte(body), &answer) != nil || !isWord(answer.Token) {
		return nil, l.remote.failure(req, errors.New("the reply holds no token"))
	}
	return newSession(answer.Token, time.Now()), nil
}

func newSession(token string, now time.Time) *session {
	life := unknownLife
	// Only the expiry is read, to schedule a renewal, so the signature does not
	// need checking.
	var claims jwt.RegisteredClaims
	_, _, err := jwt.NewParser().ParseUnverified(token, &claims)
	// One that seems expired on arrival means that the clocks differ.
	if err == nil && claims.ExpiresAt != nil && claims.ExpiresAt.After(now) {
		life = claims.ExpiresAt.Sub(now)
	}
	return &session{header: hide("token=" + token), renewAt: now.Add(life / 2), expiresAt: now.Add(life)}
}
