package edgelbclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"
)

// maxSecretReply leaves room for the store's largest value, about 1 MB, with
// every byte escaped.
const maxSecretReply = 8 << 20

// Secrets calls the default secret store of a DC/OS cluster. It is safe for
// concurrent use.
//
// A path is names joined by "/", such as "dcos-edgelb/pools/web/tls". Every
// method can fail with [ErrNoSecretStore]. Errors never quote the store, since
// it could echo a value. Unlike a pool's writes, these are sent once more after
// a 401 and a fresh login.
type Secrets struct {
	remote *remote
}

// NewSecrets returns a client for the store of the cluster at cfg.BaseURL, such
// as https://master.mesos. It sends no request.
func NewSecrets(cfg Config) (*Secrets, error) {
	r, err := newRemote(cfg)
	if err != nil {
		return nil, fmt.Errorf("configure the secret store's client: %w", err)
	}
	return &Secrets{remote: r}, nil
}

// Get returns a secret's value, whether it was stored as text or as a file, or
// [ErrNotFound].
func (s *Secrets) Get(ctx context.Context, path string) ([]byte, error) {
	req := secretRequest(http.MethodGet, path, http.StatusOK)
	req.accept = "application/json, application/octet-stream, */*;q=0.1"
	rep, err := s.remote.call(ctx, req)
	if err != nil {
		return nil, err
	}
	var stored struct {
		Value *string `json:"value"`
	}
	switch {
	case rep.has("application/octet-stream"):
		return []byte(rep.body), nil
	case json.Unmarshal([]byte(rep.body), &stored) == nil && stored.Value != nil:
		return []byte(*stored.Value), nil
	case rep.has(mediaJSON) || len(rep.body) == 0:
		return nil, s.remote.failure(req, errors.New("the reply holds no value"))
	}
	return []byte(rep.body), nil
}

// Create adds a secret, or fails with [ErrExists]. The value must be UTF-8.
func (s *Secrets) Create(ctx context.Context, path string, value []byte) error {
	req := secretRequest(http.MethodPut, path, http.StatusCreated)
	req.classify = func(rep *reply) error {
		if rep.status == http.StatusNotFound {
			return ErrNoSecretStore // nothing else can be missing here
		}
		return classifySecret(rep)
	}
	return s.write(ctx, req, value)
}

// Update replaces a secret's value, or fails with [ErrNotFound]. The value must
// be UTF-8. A running task keeps the value with which it started.
func (s *Secrets) Update(ctx context.Context, path string, value []byte) error {
	return s.write(ctx, secretRequest(http.MethodPatch, path, http.StatusNoContent), value)
}

// Delete removes a secret, or fails with [ErrNotFound].
func (s *Secrets) Delete(ctx context.Context, path string) error {
	_, err := s.remote.call(ctx, secretRequest(http.MethodDelete, path, http.StatusNoContent))
	return err
}

func (s *Secrets) write(ctx context.Context, req request, value []byte) (err error) {
	// JSON would silently replace the bytes that are not UTF-8.
	if !utf8.Valid(value) {
		return s.remote.failure(req, fmt.Errorf("a value that is not UTF-8 is %w", ErrInvalid))
	}
	if req.body, err = json.Marshal(map[string]string{"value": string(value)}); err != nil {
		return s.remote.failure(req, err)
	}
	_, err = s.remote.call(ctx, req)
	return err
}

func secretRequest(method, path string, want int) request {
	req := request{
		method:       method,
		path:         "/secrets/v1/secret/default",
		want:         want,
		limit:        maxSecretReply,
		repeatable:   true,
		confidential: true,
		classify:     classifySecret,
	}
	for name := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		if !isSegment(name) {
			req.invalid = fmt.Errorf("%q cannot name a secret: %w", oneLine(path), ErrInvalid)
		}
		req.path += "/" + url.PathEscape(name)
	}
	return req
}

// classifySecret tells the store's 404 from that of Admin Router, which is a
// page or a line that starts with the status. Without a route to the store, a
// write can also reach nginx's handler for files, which answers 405.
func classifySecret(rep *reply) error {
	router := rep.isPage() || strings.HasPrefix(rep.body, fmt.Sprintf("%d ", rep.status))
	switch {
	case router && (rep.status == http.StatusNotFound || rep.status == http.StatusMethodNotAllowed):
		return ErrNoSecretStore
	case rep.status == http.StatusNotFound:
		return ErrNotFound
	}
	return classifyStatus(rep)
}
