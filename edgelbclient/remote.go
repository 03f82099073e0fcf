package edgelbclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/edgesync/edgesync/internal/text/budget"
)

const (
	mediaJSON = "application/json"
	mediaText = "text/plain"

	defaultTimeout = 30 * time.Second

	// maxReply is for pools and what is rendered from them. All pools together
	// have about 1 MB in a stock ZooKeeper.
	maxReply = 64 << 20
	// maxErrorReply is enough for Admin Router's pages, images included.
	maxErrorReply = 256 << 10
)

// remote sends requests to one server and bounds what comes back.
type remote struct {
	site      string // scheme and host
	prefix    string // escaped path, without a slash at its end
	client    http.Client
	auth      Authenticator
	timeout   time.Duration
	userAgent string
	replies   budget.Budget
}

func newRemote(cfg Config) (*remote, error) {
	// These errors leave the URL out, in case it holds a password.
	u, err := url.Parse(strings.TrimSpace(cfg.BaseURL))
	isHTTP := err == nil && (u.Scheme == "http" || u.Scheme == "https")
	switch {
	case !isHTTP || u.Hostname() == "":
		return nil, errors.New("the URL must have the form http[s]://HOST[:PORT][/PATH]")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("the URL must have no user, password, query or fragment")
	case cfg.Timeout < 0:
		return nil, errors.New("the time-out is negative")
	}
	r := &remote{
		site:      u.Scheme + "://" + u.Host,
		client:    *cmp.Or(cfg.HTTPClient, http.DefaultClient),
		auth:      cfg.Auth,
		timeout:   cmp.Or(cfg.Timeout, defaultTimeout),
		userAgent: cmp.Or(cfg.UserAgent, "edgelbclient"),
	}
	for segment := range strings.SplitSeq(u.EscapedPath(), "/") {
		if segment != "" {
			r.prefix += "/" + segment
		}
	}
	// A redirected write would turn into a GET and look like a success.
	r.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return r, nil
}

// request describes a call. Its zero fields suit Edge-LB's JSON routes.
type request struct {
	method string
	path   string // escaped
	body   []byte
	// invalid says why the request must not be sent.
	invalid error

	media  string // of the body, and of the reply unless accept is set
	accept string
	want   int // the status of success
	limit  int // on the size of a successful reply
	// likely is a text that the reply may well repeat, and is then not copied.
	likely string

	// repeatable marks a write that depends on no earlier read, and so may be
	// sent again after a 401.
	repeatable bool
	// confidential marks a request of which no reply may be quoted, because the
	// server could echo a secret in any encoding.
	confidential bool
	// classify picks the sentinel for an unexpected status, other than
	// ErrDenied. Nil stands for classifyStatus.
	classify func(*reply) error
}

type reply struct {
	status int
	header http.Header
	body   string
}

// fetch returns the body of a successful reply.
func (r *remote) fetch(ctx context.Context, req request) (string, error) {
	rep, err := r.call(ctx, req)
	if err != nil {
		return "", err
	}
	return rep.body, nil
}

// call returns a successful reply.
func (r *remote) call(ctx context.Context, req request) (*reply, error) {
	if req.invalid != nil {
		return nil, req.invalid
	}
	if r.auth == nil {
		return r.attempt(ctx, req, "")
	}
	repeatable := req.repeatable || req.method == http.MethodGet
	for first := true; ; first = false {
		// Any delay between a caller's read and its write is a chance to undo
		// someone else's change, so such a write does not wait for a renewal.
		header, err := r.auth.authorization(ctx, repeatable)
		if err != nil {
			return nil, r.failure(req, err)
		}
		rep, err := r.attempt(ctx, req, header)
		var status *StatusError
		switch {
		case errors.As(err, &status) && status.Status == http.StatusUnauthorized:
			if r.auth.refused(header) && repeatable && first {
				continue
			}
		case err == nil || status != nil:
			r.auth.accepted(header)
		}
		return rep, err
	}
}

func (r *remote) attempt(ctx context.Context, req request, authorization string) (*reply, error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	resp, err := r.send(ctx, req, authorization)
	if err != nil {
		return nil, r.failure(req, transportError(ctx, req, err))
	}
	defer resp.Body.Close()

	rep := &reply{status: resp.StatusCode, header: resp.Header}
	if rep.status != cmp.Or(req.want, http.StatusOK) {
		rep.body, err = r.replies.Read(resp.Body, maxErrorReply)
		return nil, r.statusError(req, rep, authorization, err == nil)
	}
	rep.body, err = r.replies.ReadLike(resp.Body, cmp.Or(req.limit, maxReply), req.likely)
	switch {
	case errors.Is(err, budget.ErrTooLarge):
		return nil, r.failure(req, err)
	case err != nil:
		return nil, r.failure(req, fmt.Errorf("read the reply: %w", transportError(ctx, req, err)))
	case rep.isPage():
		return nil, r.failure(req, fmt.Errorf("the reply is a web page (%s); check the URL", rep.message(req, authorization)))
	}
	return rep, nil
}

func (r *remote) send(ctx context.Context, req request, authorization string) (*http.Response, error) {
	out, err := http.NewRequestWithContext(ctx, req.method, r.site+r.prefix+req.path, nil)
	if err != nil {
		return nil, err
	}
	if req.method != http.MethodGet {
		// net/http may send a request again unless it has a body that cannot be
		// rewound. So every write gets one, if only an empty one.
		out.Body = io.NopCloser(bytes.NewReader(req.body))
		out.ContentLength = int64(len(req.body))
	}
	media := cmp.Or(req.media, mediaJSON)
	if len(req.body) > 0 {
		out.Header.Set("Content-Type", media)
	}
	out.Header.Set("Accept", cmp.Or(req.accept, media))
	out.Header.Set("User-Agent", r.userAgent)
	if authorization != "" {
		out.Header.Set("Authorization", authorization)
	}
	return r.client.Do(out)
}

// transportError strips an error of net/http down to its cause.
func transportError(ctx context.Context, req request, err error) error {
	if outer, ok := errors.AsType[*url.Error](err); ok {
		err = outer.Err
	}
	if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		return ctx.Err()
	}
	_, network := errors.AsType[net.Error](err)
	_, certificate := errors.AsType[*tls.CertificateVerificationError](err)
	harmless := network || certificate || ctx.Err() != nil ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, http.ErrSchemeMismatch)
	if req.confidential && !harmless {
		// net/http quotes the lines that it cannot parse.
		return errors.New("the connection broke, or the reply is not HTTP")
	}
	return err
}

// failure names the request that err is about.
func (r *remote) failure(req request, err error) error {
	return fmt.Errorf("%s %s%s: %w", req.method, r.prefix, req.path, err)
}
