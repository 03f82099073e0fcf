package dcos

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	storePath     = "/secrets/v1/secret/default/"
	maxSecretSize = 1<<20 - 1<<10
	base64Prefix  = "__dcos_base64__"
	mediaFile     = "application/octet-stream"
)

// validSecretPath allows only what is known to work, so no dots.
var validSecretPath = regexp.MustCompile(`^[a-zA-Z0-9_-]+(/[a-zA-Z0-9_-]+)*$`)

type secret struct {
	value  []byte
	isFile bool // uploaded as raw bytes, and returned so
}

// A SecretCall is one request that reached the secret store. It holds no value.
type SecretCall struct {
	Time   time.Time
	Method string
	Path   string // of the secret, or of the directory that was listed
	Status int
}

// Secret returns a secret's value as it is stored.
func (s *Server) Secret(path string) ([]byte, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := s.secrets[path]
	return bytes.Clone(found.value), ok
}

// SecretPaths returns the paths of all secrets, sorted.
func (s *Server) SecretPaths() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.secrets))
}

// SecretCalls returns the requests to the secret store so far, in order.
func (s *Server) SecretCalls() []SecretCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.secretCalls)
}

// SetSecret creates or replaces a secret as an operator would by hand.
func (s *Server) SetSecret(path string, value []byte) error {
	switch {
	case s.openSource:
		return fmt.Errorf("set secret %q: open-source DC/OS has no secret store", path)
	case !validSecretPath.MatchString(path):
		return fmt.Errorf("set secret %q: invalid name", path)
	case len(value) > maxSecretSize:
		return fmt.Errorf("set secret %q: larger than %d bytes", path, maxSecretSize)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.secrets[path] = secret{value: bytes.Clone(value)}
	return nil
}

// DeleteSecret removes a secret as an operator would by hand, and reports
// whether there was one.
func (s *Server) DeleteSecret(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.secrets[path]
	delete(s.secrets, path)
	return ok
}

// DeliverSecret returns a secret as a starting task of the service gets it. The
// secret's directory must be the service's ID or a parent of it. This method
// is what the Edge-LB stand-in takes as its source of secrets.
func (s *Server) DeliverSecret(secretPath, serviceID string) ([]byte, error) {
	value, ok := s.Secret(secretPath)
	dir, name := path.Split(secretPath)
	switch {
	case !ok:
		return nil, errors.New("no such secret")
	case !strings.HasPrefix(strings.Trim(serviceID, "/")+"/", dir):
		return nil, fmt.Errorf("service %s is outside the secret's directory", serviceID)
	case !strings.HasPrefix(name, base64Prefix):
		return value, nil
	}
	decoded, err := base64.StdEncoding.DecodeString(string(value))
	if err != nil {
		return nil, fmt.Errorf("decode the secret: %w", err)
	}
	return decoded, nil
}

func (s *Server) serveSecrets(w http.ResponseWriter, r *http.Request) {
	name, ok := strings.CutPrefix(r.URL.Path, storePath)
	if !ok {
		writeError(w, http.StatusNotFound, "no such store")
		return
	}
	listing := r.Method == http.MethodGet && r.URL.Query().Get("list") == "true"
	sent, refusal := readSecret(r)

	s.mu.Lock()
	found, status := s.secrets[name], http.StatusOK
	switch {
	case s.forbidden[Secrets], s.forbidden[SecretReads] && r.Method == http.MethodGet:
		status = http.StatusForbidden
	case listing:
	case !validSecretPath.MatchString(name):
		status = http.StatusBadRequest
	case refusal != 0:
		status = refusal
	default:
		status = s.apply(r.Method, name, sent)
	}
	s.secretCalls = append(s.secretCalls, SecretCall{Time: time.Now(), Method: r.Method, Path: name, Status: status})
	s.mu.Unlock()

	switch {
	case status >= http.StatusBadRequest:
		writeError(w, status, "")
	case listing:
		writeJSON(w, status, map[string][]string{"array": s.list(name)})
	case r.Method != http.MethodGet:
		w.WriteHeader(status)
	case found.isFile:
		w.Header().Set("Content-Type", mediaFile)
		_, _ = w.Write(found.value)
	default:
		writeJSON(w, status, map[string]string{"value": string(found.value)})
	}
}

// readSecret returns the secret in a PUT or PATCH, or the status that refuses it.
func readSecret(r *http.Request) (_ secret, refusal int) {
	if r.Method != http.MethodPut && r.Method != http.MethodPatch {
		return secret{}, 0
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return secret{}, http.StatusBadRequest
	}
	sent := secret{value: body, isFile: true}
	if mediaType(r) != mediaFile {
		var doc struct{ Value *string }
		if mediaType(r) != mediaJSON || json.Unmarshal(body, &doc) != nil || doc.Value == nil {
			return secret{}, http.StatusBadRequest
		}
		sent = secret{value: []byte(*doc.Value)}
	}
	if len(sent.value) > maxSecretSize {
		return secret{}, http.StatusRequestEntityTooLarge
	}
	return sent, 0
}

// apply carries out a request and returns its status. The caller holds s.mu.
func (s *Server) apply(method, name string, sent secret) int {
	_, exists := s.secrets[name]
	switch {
	case !slices.Contains([]string{http.MethodGet, http.MethodPut, http.MethodPatch, http.MethodDelete}, method):
		return http.StatusMethodNotAllowed
	case method == http.MethodPut && exists:
		return http.StatusConflict
	case method == http.MethodPut:
		s.secrets[name] = sent
		return http.StatusCreated
	case !exists:
		return http.StatusNotFound
	case method == http.MethodGet:
		return http.StatusOK
	case method == http.MethodPatch:
		s.secrets[name] = sent
	default:
		delete(s.secrets, name)
	}
	return http.StatusNoContent
}

// list names every secret below a directory, nested ones too, relative to it.
// The specification leaves both points open.
func (s *Server) list(dir string) []string {
	if dir != "" {
		dir = strings.TrimSuffix(dir, "/") + "/"
	}
	names := []string{}
	for _, path := range s.SecretPaths() {
		if name, ok := strings.CutPrefix(path, dir); ok {
			names = append(names, name)
		}
	}
	return names
}
