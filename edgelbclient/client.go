package edgelbclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Config says where a server is and how to talk to it.
type Config struct {
	// BaseURL is an http or https URL, with or without a path.
	BaseURL string
	// HTTPClient supplies the transport, and with it the trusted certificates.
	// Its redirect policy is not used. Nil means [http.DefaultClient].
	HTTPClient *http.Client
	// Auth is nil for a server that asks for no credentials.
	Auth Authenticator
	// Timeout limits each request, its reply included. A login that the request
	// needs is not counted. Zero means 30 seconds. Keep it above the 10 seconds
	// after which Edge-LB itself gives up on a write.
	Timeout time.Duration
	// UserAgent defaults to "edgelbclient".
	UserAgent string
}

// A Client calls one Edge-LB API server. It is safe for concurrent use.
type Client struct {
	remote *remote
}

// New returns a client for the API at cfg.BaseURL, which behind Admin Router
// is https://MASTER/service/edgelb. It sends no request.
func New(cfg Config) (*Client, error) {
	r, err := newRemote(cfg)
	if err != nil {
		return nil, fmt.Errorf("configure the Edge-LB client: %w", err)
	}
	return &Client{remote: r}, nil
}

// Ping returns nil if it is Edge-LB that answers at the base URL.
func (c *Client) Ping(ctx context.Context) error {
	req := request{method: http.MethodGet, path: "/ping"}
	text, err := c.text(ctx, req)
	if err == nil && strings.TrimSpace(text) != "pong" {
		return c.remote.failure(req, errors.New(`the reply is not "pong"`))
	}
	return err
}

// Version returns Edge-LB's release, such as "v1.5.1".
func (c *Client) Version(ctx context.Context) (string, error) {
	req := request{method: http.MethodGet, path: "/version"}
	text, err := c.text(ctx, req)
	if err != nil {
		return "", err
	}
	text = strings.TrimSpace(text)
	if len(text) > maxMessage || !isWord(text) {
		return "", c.remote.failure(req, errors.New("the reply is not a version"))
	}
	return text, nil
}

// Pools returns all V2 pools. V1 pools are not among them.
func (c *Client) Pools(ctx context.Context) ([]*Pool, error) {
	req := request{method: http.MethodGet, path: "/v2/pools"}
	body, err := c.remote.fetch(ctx, req)
	if err != nil {
		return nil, err
	}
	pools, err := parsePools(body)
	if err != nil {
		return nil, c.remote.failure(req, err)
	}
	for _, p := range pools {
		if p.Name == "" {
			return nil, c.remote.failure(req, errors.New("the reply lists a pool without a name"))
		}
	}
	return pools, nil
}

// V1Pools returns all V1 pools. A [Pool] keeps the members that only V1 has, such
// as a backend's servers, but has no fields for them. Never write one back.
func (c *Client) V1Pools(ctx context.Context) ([]*Pool, error) {
	req := request{method: http.MethodGet, path: "/config"}
	body, err := c.remote.fetch(ctx, req)
	if err != nil {
		return nil, err
	}
	pools, err := parseV1Pools(body)
	if err != nil {
		return nil, c.remote.failure(req, err)
	}
	return pools, nil
}

// Pool returns one pool. [ErrNotFound] means that there is no V2 pool of that
// name; [Client.APIVersion] tells whether there is a V1 pool.
func (c *Client) Pool(ctx context.Context, name string) (*Pool, error) {
	return c.PoolReader(name).Read(ctx)
}

// APIVersion returns "V1" or "V2" for the pool of that name, or [ErrNotFound].
func (c *Client) APIVersion(ctx context.Context, name string) (string, error) {
	req := poolRequest(http.MethodGet, "/pools/", name, "")
	body, err := c.document(ctx, req, name)
	if err != nil {
		return "", err
	}
	// The API's default is V1.
	version := cmp.Or(gjson.Get(body, "apiVersion").String(), V1)
	if version != V1 && version != V2 {
		return "", c.remote.failure(req, fmt.Errorf("unknown API version %q", oneLine(version)))
	}
	return version, nil
}

// CreatePool adds a pool. [ErrExists] means that a V2 or V1 pool has its name.
// Unless the error is that, [ErrInvalid] or [ErrDenied], the pool may have been
// created.
func (c *Client) CreatePool(ctx context.Context, p *Pool) error {
	return c.writePool(ctx, http.MethodPost, p)
}

// UpdatePool replaces the pool that has p's name, even a V1 pool, and never
// creates one. Unless the error is [ErrNotFound], [ErrInvalid] or [ErrDenied],
// the pool may have been replaced.
func (c *Client) UpdatePool(ctx context.Context, p *Pool) error {
	return c.writePool(ctx, http.MethodPut, p)
}

func (c *Client) writePool(ctx context.Context, method string, p *Pool) error {
	if p == nil {
		return fmt.Errorf("write a nil pool: %w", ErrInvalid)
	}
	req := poolRequest(method, "/v2/pools/", p.Name, "")
	if method == http.MethodPost {
		req.path, req.classify = "/v2/pools", nil
	}
	var err error
	if req.body, err = p.MarshalJSON(); err != nil {
		return fmt.Errorf("encode pool %q: %w", p.Name, err)
	}
	// The echo is the only proof that it was Edge-LB that said 200.
	_, err = c.document(ctx, req, p.Name)
	return err
}

// DeletePool removes a pool, even a V1 pool. Its tasks stop some time later.
func (c *Client) DeletePool(ctx context.Context, name string) error {
	req := poolRequest(http.MethodDelete, "/v2/pools/", name, "")
	req.want = http.StatusNoContent
	_, err := c.remote.fetch(ctx, req)
	return err
}

// LBConfig returns the haproxy.cfg that was last rendered for a pool. It lags
// behind a write, and HAProxy may have refused it.
//
// Here and on the template routes Edge-LB reports a missing pool in plain text,
// as Admin Router reports a missing Edge-LB, so the error is not [ErrNotFound].
func (c *Client) LBConfig(ctx context.Context, name string) (string, error) {
	return c.text(ctx, poolRequest(http.MethodGet, "/v2/pools/", name, "/lbconfig"))
}

// Template returns the template from which a pool's haproxy.cfg is rendered.
func (c *Client) Template(ctx context.Context, name string) (string, error) {
	return c.text(ctx, poolRequest(http.MethodGet, "/v2/pools/", name, "/lbtemplate"))
}

// DefaultTemplate returns the template of the pools that have none of their own.
func (c *Client) DefaultTemplate(ctx context.Context) (string, error) {
	return c.text(ctx, request{method: http.MethodGet, path: "/v2/lbtemplate"})
}

// poolRequest is for a route that has a pool's name in it.
func poolRequest(method, prefix, name, suffix string) request {
	req := request{method: method, path: prefix + url.PathEscape(name) + suffix, classify: classifyPool}
	if !isSegment(name) {
		req.invalid = fmt.Errorf("%q cannot name a pool: %w", oneLine(name), ErrInvalid)
	}
	return req
}

// isSegment reports whether name stays one segment of a path. Escaping is not
// enough, since a proxy may decode a path and then tidy it.
func isSegment(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.Contains(name, "/")
}

func (c *Client) text(ctx context.Context, req request) (string, error) {
	req.media = mediaText
	body, err := c.remote.fetch(ctx, req)
	if err == nil && strings.TrimSpace(body) == "" {
		return "", c.remote.failure(req, errors.New("the reply is empty"))
	}
	return body, err
}

// document returns a reply that is a JSON object with the given name.
func (c *Client) document(ctx context.Context, req request, name string) (string, error) {
	body, err := c.remote.fetch(ctx, req)
	if err != nil {
		return "", err
	}
	if _, err := compactJSON(body); err != nil {
		return "", c.remote.failure(req, errors.New("the reply is not complete JSON"))
	}
	if err := checkName(gjson.Get(body, "name").Str, name); err != nil {
		return "", c.remote.failure(req, err)
	}
	return body, nil
}

func checkName(got, want string) error {
	switch got {
	case want:
		return nil
	case "":
		return errors.New("the reply names no pool")
	}
	return fmt.Errorf("the reply is about pool %q, not %q", oneLine(got), want)
}
