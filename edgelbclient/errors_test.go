package edgelbclient_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
)

// sentinelOf returns the sentinel that err matches, or all of them joined.
func sentinelOf(err error) error {
	var matched []error
	for _, s := range []error{
		edgelbclient.ErrNotFound, edgelbclient.ErrExists, edgelbclient.ErrInvalid,
		edgelbclient.ErrDenied, edgelbclient.ErrNotReady, edgelbclient.ErrNoSecretStore,
	} {
		if errors.Is(err, s) {
			matched = append(matched, s)
		}
	}
	if len(matched) == 1 {
		return matched[0]
	}
	return errors.Join(matched...)
}

func matchesOnly(err, sentinel error) bool {
	return err != nil && errors.Is(sentinel, sentinelOf(err))
}

func TestSentinels(t *testing.T) {
	const (
		noPool  = `{"code":404,"message":"pool web not found"}`
		noRoute = `{"code":404,"message":"path /api/v2/pools/web was not found"}`
		page    = "<html><head><title>Oops</title></head></html>"
	)
	for _, c := range []struct {
		name, call        string
		status            int
		contentType, body string
		want              error
	}{
		{"Edge-LB's 404", "Pool", 404, jsonType, noPool, edgelbclient.ErrNotFound},
		{"Edge-LB's 404 with a charset", "UpdatePool", 404, "application/json; charset=utf-8", noPool, edgelbclient.ErrNotFound},
		{"Edge-LB's 404 in other words", "DeletePool", 404, jsonType, `{"code":404,"message":"gone: /dcos-edgelb/pools/web"}`, edgelbclient.ErrNotFound},
		{"Edge-LB's 404 for either version", "APIVersion", 404, jsonType, noPool, edgelbclient.ErrNotFound},
		{"a 404 for the list", "Pools", 404, jsonType, noPool, nil},
		{"a 404 for a creation", "CreatePool", 404, jsonType, noPool, nil},
		{"a wrong base path", "Pool", 404, jsonType, noRoute, nil},
		{"Admin Router without Edge-LB", "Pool", 404, textType, "404 Not Found: service not found.", nil},
		{"the same on a text route", "Template", 404, textType, "404 Not Found: service not found.", nil},
		{"a 404 page", "DeletePool", 404, htmlType, page, nil},
		{"an empty 404", "Pool", 404, jsonType, "", nil},
		{"a 404 without a code", "Pool", 404, jsonType, `{"message":"URI not found"}`, nil},
		{"another API's 404", "Pool", 404, jsonType, `{"kind":"Status","code":404,"message":"no such resource"}`, nil},
		{"a string for a pool", "Pool", 404, jsonType, `"not found"`, nil},
		{"a string for metadata", "Metadata", 404, jsonType, `"no such pool"`, edgelbclient.ErrNotFound},
		{"a release without metadata", "Metadata", 404, jsonType, noRoute, nil},
		{"no metadata yet", "Metadata", 504, jsonType, `"no data"`, edgelbclient.ErrNotReady},
		{"a proxy's time-out", "Metadata", 504, htmlType, page, nil},
		{"a 504 elsewhere", "Pool", 504, jsonType, `"no data"`, nil},
		{"a name that is taken", "CreatePool", 409, jsonType, `{"code":409}`, edgelbclient.ErrExists},
		{"an invalid pool", "UpdatePool", 400, jsonType, `{"code":400}`, edgelbclient.ErrInvalid},
		{"a schema error", "CreatePool", 422, jsonType, `{"code":606}`, edgelbclient.ErrInvalid},
		{"a proxy's 400", "UpdatePool", 400, htmlType, page, nil},
		{"no credentials", "Ping", 401, htmlType, page, edgelbclient.ErrDenied},
		{"no permission", "UpdatePool", 403, htmlType, page, edgelbclient.ErrDenied},
		{"a server error whose code is 404", "Pool", 500, jsonType, noPool, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			err := calls[c.call](t.Context(), clientOf(t, answer(c.status, c.contentType, c.body)))
			if status, ok := errors.AsType[*edgelbclient.StatusError](err); !ok || status.Status != c.status {
				t.Fatalf("error is %v, want status %d", err, c.status)
			}
			if !matchesOnly(err, c.want) {
				t.Errorf("%v matches %v, want %v", err, sentinelOf(err), c.want)
			}
		})
	}
}

func TestMessages(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		answer(500, textType, "got "+r.Header.Get("Authorization")+" and eyJhbGciOiJSUzI1NiJ9.e30.c2ln")(w, r)
	}
	for name, c := range map[string]struct {
		reply http.HandlerFunc
		want  string
	}{
		"Edge-LB's JSON":         {answer(500, jsonType, `{"code":500,"message":"lock\n  timed out"}`), "lock timed out"},
		"a JSON string":          {answer(500, jsonType, `"no leader"`), "no leader"},
		"a page":                 {answer(500, htmlType, "<style>p{}</style><TITLE>\n Q&amp;A down</TITLE><p>long"), "Q&A down"},
		"a page without a title": {answer(500, htmlType, "<p>long"), "Internal Server Error"},
		"nothing":                {answer(500, textType, ""), "Internal Server Error"},
		"terminal codes":         {answer(500, textType, "a\x1b[2Jb\r\n\u202ec\xff"), "a [2Jb c\ufffd"},
		"a long text":            {answer(500, textType, strings.Repeat("é", 1<<20)), strings.Repeat("é", 400) + "..."},
		"an echoed key":          {answer(500, textType, "a -----BEGIN EC PRIVATE KEY-----\nAA\n-----END EC PRIVATE KEY----- b"), "a [hidden] b"},
		"a key cut short":        {answer(500, textType, "a -----BEGIN PRIVATE KEY-----\nAA\nBB"), "a [hidden]"},
		"an encoded key":         {answer(500, textType, "a "+strings.Repeat("LS0t", 40)+"== b"), "a [hidden] b"},
		"echoed credentials":     {echo, "got Bearer [hidden] and [hidden]"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := edgelbclient.Config{BaseURL: record(t, c.reply).URL + "/api", Auth: edgelbclient.BearerToken("hunter2==")}
			_, err := newClient(t, cfg).Pool(t.Context(), "web")
			if want := "GET /api/v2/pools/web: status 500: " + c.want; err == nil || err.Error() != want {
				t.Errorf("error is %q, want %q", err, want)
			}
		})
	}
}
