package edgelbclient_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/edgelbclient"
)

var secretCalls = map[string]func(context.Context, *edgelbclient.Secrets) error{
	"Get": func(ctx context.Context, s *edgelbclient.Secrets) error { return errorOf(s.Get(ctx, "a/b")) },
	"Create": func(ctx context.Context, s *edgelbclient.Secrets) error {
		return s.Create(ctx, "a/b", []byte("hunter2\n"))
	},
	"Update": func(ctx context.Context, s *edgelbclient.Secrets) error {
		return s.Update(ctx, "a/b", []byte("hunter2\n"))
	},
	"Delete": func(ctx context.Context, s *edgelbclient.Secrets) error { return s.Delete(ctx, "a/b") },
}

func secretsAt(url string) *edgelbclient.Secrets {
	return must(edgelbclient.NewSecrets(edgelbclient.Config{BaseURL: url}))
}

func TestSecretWrites(t *testing.T) {
	const uri, body = "/secrets/v1/secret/default/a/b", `{"value":"hunter2\n"}`
	for name, c := range map[string]struct {
		status int
		want   exchange
	}{
		"Create": {201, exchange{"PUT", uri, jsonType, jsonType, body}},
		"Update": {204, exchange{"PATCH", uri, jsonType, jsonType, body}},
		"Delete": {204, exchange{"DELETE", uri, jsonType, "", ""}},
	} {
		rec := record(t, answer(c.status, "", ""))
		if err := secretCalls[name](t.Context(), secretsAt(rec.URL+"/")); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if diff := cmp.Diff([]exchange{c.want}, rec.requests()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestSecretValues(t *testing.T) {
	const file = "application/octet-stream"
	for name, c := range map[string]struct{ contentType, body, want string }{
		"JSON":                        {jsonType, `{"value":"a\nb","author":"me"}`, "a\nb"},
		"an empty value":              {jsonType, `{"value":""}`, ""},
		"JSON served as text":         {textType, `{"value":"a"}`, "a"},
		"a file":                      {file, "\x00\xff", "\x00\xff"},
		"a file that looks like JSON": {file, `{"value":"a"}`, `{"value":"a"}`},
		"a file that is a page":       {file, "<html>", "<html>"},
		"a file served as text":       {textType, "-----BEGIN", "-----BEGIN"},
	} {
		got, err := secretsAt(record(t, answer(200, c.contentType, c.body)).URL).Get(t.Context(), "/a")
		if err != nil || string(got) != c.want {
			t.Errorf("%s: got %q, %v, want %q", name, got, err, c.want)
		}
	}
}

func TestSecretSentinels(t *testing.T) {
	const page = "<html><title>nginx</title></html>"
	for _, c := range []struct {
		name, calls       string
		status            int
		contentType, body string
		want              error
	}{
		{"the store's 404", "Get Update Delete", 404, jsonType, `{"description":"no secret"}`, edgelbclient.ErrNotFound},
		{"the store's 404 as text", "Get Update Delete", 404, textType, "Secret not found.", edgelbclient.ErrNotFound},
		{"the store's bare 404", "Get Update Delete", 404, "", "", edgelbclient.ErrNotFound},
		{"any 404 for a new secret", "Create", 404, jsonType, "{}", edgelbclient.ErrNoSecretStore},
		{"Admin Router's page", "Get Create Update Delete", 404, htmlType, page, edgelbclient.ErrNoSecretStore},
		{"Admin Router's text", "Get Create Update Delete", 404, textType, "404 page not found\n", edgelbclient.ErrNoSecretStore},
		{"Admin Router's files", "Create Update Delete", 405, htmlType, page, edgelbclient.ErrNoSecretStore},
		{"a path that is taken", "Create", 409, jsonType, "{}", edgelbclient.ErrExists},
		{"no permission", "Get Create Update Delete", 403, jsonType, "{}", edgelbclient.ErrDenied},
		{"a store that is down", "Get Create Update Delete", 502, htmlType, page, nil},
		{"a page with 200", "Get Create Update Delete", 200, htmlType, page, nil},
		{"an empty 200", "Get Create Update Delete", 200, textType, "", nil},
		{"null", "Get", 200, jsonType, "null", nil},
		{"JSON that stops", "Get", 200, jsonType, `{"value":"a`, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := secretsAt(record(t, answer(c.status, c.contentType, c.body)).URL)
			for name := range strings.FieldsSeq(c.calls) {
				if err := secretCalls[name](t.Context(), s); !matchesOnly(err, c.want) {
					t.Errorf("%s: %v matches %v, want %v", name, err, sentinelOf(err), c.want)
				}
			}
		})
	}
}

func TestSecretThatCannotBeSentIsRefused(t *testing.T) {
	rec := record(t, answer(201, "", ""))
	s := secretsAt(rec.URL)
	for path, value := range map[string]string{"": "v", "a/": "v", "a//b": "v", "a/../b": "v", "binary": "\xff"} {
		if err := s.Create(t.Context(), path, []byte(value)); !errors.Is(err, edgelbclient.ErrInvalid) {
			t.Errorf("path %q, value %q: error is %v", path, value, err)
		}
	}
	if got := rec.requests(); len(got) > 0 {
		t.Errorf("sent %v", got)
	}
}

func TestSecretValueNeverReachesAnError(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString([]byte("hunter2"))
	raw := func(reply string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil {
				t.Error(err)
				return
			}
			defer conn.Close()
			_, _ = io.WriteString(conn, reply)
		}
	}
	for name, reply := range map[string]http.HandlerFunc{
		"in a message":     answer(400, jsonType, `{"message":"bad value hunter2"}`),
		"in base64":        answer(500, textType, encoded),
		"in a title":       answer(200, htmlType, "<title>hunter2</title>"),
		"in broken JSON":   answer(200, jsonType, `{"value":hunter2}`),
		"in a redirect":    raw("HTTP/1.1 302 Found\r\nLocation: /hunter2\r\n\r\n"),
		"in a bad URL":     raw("HTTP/1.1 302 Found\r\nLocation: ://hunter2\r\n\r\n"),
		"in a bad header":  raw("HTTP/1.1 200 OK\r\nhunter2\r\n\r\n"),
		"in a bad trailer": raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nhunter2\r\n\r\n"),
		"in place of HTTP": raw("hunter2\r\n\r\n"),
	} {
		s := secretsAt(record(t, reply).URL)
		for method, call := range secretCalls {
			err := call(t.Context(), s)
			if text := fmt.Sprintf("%v %#[1]v", err); err == nil || strings.Contains(text, "hunter2") || strings.Contains(text, encoded) {
				t.Errorf("%s, %s: error is %s", name, method, text)
			}
		}
	}
}
