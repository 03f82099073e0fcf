package edgelbclient_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/edgelbclient"
)

const (
	jsonType = "application/json"
	textType = "text/plain; charset=utf-8"
	htmlType = "text/html"
)

// exchange is what a test server saw of one request.
type exchange struct {
	Method, URI, Accept, ContentType, Body string
}

// recorder is a server on loopback that remembers its requests.
type recorder struct {
	*httptest.Server
	mu   sync.Mutex
	seen []exchange
}

func record(t *testing.T, handler http.HandlerFunc) *recorder {
	t.Helper()
	rec := new(recorder)
	rec.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		rec.mu.Lock()
		rec.seen = append(rec.seen, exchange{r.Method, r.RequestURI, r.Header.Get("Accept"), r.Header.Get("Content-Type"), string(body)})
		rec.mu.Unlock()
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		handler(w, r)
	}))
	t.Cleanup(rec.Close)
	return rec
}

func (rec *recorder) requests() []exchange {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	return slices.Clone(rec.seen)
}

func answer(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func newClient(t *testing.T, cfg edgelbclient.Config) *edgelbclient.Client {
	t.Helper()
	c, err := edgelbclient.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func clientOf(t *testing.T, handler http.HandlerFunc) *edgelbclient.Client {
	t.Helper()
	return newClient(t, edgelbclient.Config{BaseURL: record(t, handler).URL})
}

func errorOf[T any](_ T, err error) error { return err }

// calls makes each call of a Client, about the pool web.
var calls = map[string]func(context.Context, *edgelbclient.Client) error{
	"Ping":       func(ctx context.Context, c *edgelbclient.Client) error { return c.Ping(ctx) },
	"Version":    func(ctx context.Context, c *edgelbclient.Client) error { return errorOf(c.Version(ctx)) },
	"Pools":      func(ctx context.Context, c *edgelbclient.Client) error { return errorOf(c.Pools(ctx)) },
	"Pool":       func(ctx context.Context, c *edgelbclient.Client) error { return errorOf(c.Pool(ctx, "web")) },
	"APIVersion": func(ctx context.Context, c *edgelbclient.Client) error { return errorOf(c.APIVersion(ctx, "web")) },
	"Metadata":   func(ctx context.Context, c *edgelbclient.Client) error { return errorOf(c.Metadata(ctx, "web")) },
	"LBConfig":   func(ctx context.Context, c *edgelbclient.Client) error { return errorOf(c.LBConfig(ctx, "web")) },
	"Template":   func(ctx context.Context, c *edgelbclient.Client) error { return errorOf(c.Template(ctx, "web")) },

	"DefaultTemplate": func(ctx context.Context, c *edgelbclient.Client) error { return errorOf(c.DefaultTemplate(ctx)) },
	"CreatePool": func(ctx context.Context, c *edgelbclient.Client) error {
		return c.CreatePool(ctx, &edgelbclient.Pool{Name: "web"})
	},
	"UpdatePool": func(ctx context.Context, c *edgelbclient.Client) error {
		return c.UpdatePool(ctx, &edgelbclient.Pool{Name: "web"})
	},
	"DeletePool": func(ctx context.Context, c *edgelbclient.Client) error { return c.DeletePool(ctx, "web") },
}

var writeCalls = []string{"CreatePool", "UpdatePool", "DeletePool"}

func TestRequests(t *testing.T) {
	const named = `{"name":"web"}`
	document, text := answer(200, jsonType, named), answer(200, textType, "pong\n")
	for name, c := range map[string]struct {
		reply http.HandlerFunc
		want  exchange
	}{
		"Ping":            {text, exchange{"GET", "/ping", "text/plain", "", ""}},
		"Version":         {text, exchange{"GET", "/version", "text/plain", "", ""}},
		"Pools":           {answer(200, jsonType, "[]"), exchange{"GET", "/v2/pools", jsonType, "", ""}},
		"Pool":            {document, exchange{"GET", "/v2/pools/web", jsonType, "", ""}},
		"APIVersion":      {document, exchange{"GET", "/pools/web", jsonType, "", ""}},
		"Metadata":        {document, exchange{"GET", "/v2/pools/web/metadata", jsonType, "", ""}},
		"LBConfig":        {text, exchange{"GET", "/v2/pools/web/lbconfig", "text/plain", "", ""}},
		"Template":        {text, exchange{"GET", "/v2/pools/web/lbtemplate", "text/plain", "", ""}},
		"DefaultTemplate": {text, exchange{"GET", "/v2/lbtemplate", "text/plain", "", ""}},
		"CreatePool":      {document, exchange{"POST", "/v2/pools", jsonType, jsonType, named}},
		"UpdatePool":      {document, exchange{"PUT", "/v2/pools/web", jsonType, jsonType, named}},
		"DeletePool":      {answer(204, "", ""), exchange{"DELETE", "/v2/pools/web", jsonType, "", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			rec := record(t, func(w http.ResponseWriter, r *http.Request) {
				if r.ContentLength < 0 || r.UserAgent() != "test/1" || r.Header.Get("Authorization") != "Bearer fixed" {
					t.Errorf("length %d, headers %v", r.ContentLength, r.Header)
				}
				c.reply(w, r)
			})
			client := newClient(t, edgelbclient.Config{BaseURL: rec.URL, UserAgent: "test/1", Auth: edgelbclient.BearerToken("fixed\r\n")})
			if err := calls[name](t.Context(), client); err != nil {
				t.Error(err)
			}
			if diff := cmp.Diff([]exchange{c.want}, rec.requests()); diff != "" {
				t.Errorf("requests (-want +got):\n%s", diff)
			}
		})
	}
}

func TestBasePaths(t *testing.T) {
	for path, want := range map[string]string{
		"":                   "/ping",
		"/":                  "/ping",
		"/service/edgelb":    "/service/edgelb/ping",
		"//service//edgelb/": "/service/edgelb/ping",
		"/service/a%2Fb/api": "/service/a%2Fb/api/ping",
	} {
		rec := record(t, answer(200, textType, "pong"))
		if err := newClient(t, edgelbclient.Config{BaseURL: rec.URL + path}).Ping(t.Context()); err != nil {
			t.Fatal(err)
		}
		if got := rec.requests()[0].URI; got != want {
			t.Errorf("base path %q: asked for %q, want %q", path, got, want)
		}
	}
}

func TestBadConfigIsRefusedWithoutQuotingIt(t *testing.T) {
	for _, cfg := range []edgelbclient.Config{
		{},
		{BaseURL: "127.0.0.1:80"},
		{BaseURL: "ftp://127.0.0.1"},
		{BaseURL: "http://:80"},
		{BaseURL: "http://me:hunter2@127.0.0.1"},
		{BaseURL: "http://me:hunter2@127.0.0.1:x"},
		{BaseURL: "http://127.0.0.1/?token=hunter2"},
		{BaseURL: "http://127.0.0.1", Timeout: -1},
	} {
		if _, err := edgelbclient.New(cfg); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: error is %v", cfg, err)
		}
	}
}

func TestNamesCannotReachAnotherRoute(t *testing.T) {
	rec := record(t, answer(204, "", ""))
	c := newClient(t, edgelbclient.Config{BaseURL: rec.URL})
	for _, name := range []string{"", ".", "..", "web/lbtemplate"} {
		for _, err := range []error{c.DeletePool(t.Context(), name), c.CreatePool(t.Context(), &edgelbclient.Pool{Name: name})} {
			if !errors.Is(err, edgelbclient.ErrInvalid) {
				t.Errorf("pool %q: error is %v", name, err)
			}
		}
	}
	if err := c.UpdatePool(t.Context(), nil); !errors.Is(err, edgelbclient.ErrInvalid) {
		t.Errorf("nothing to write: error is %v", err)
	}
	if err := c.DeletePool(t.Context(), "web?x#y %"); err != nil {
		t.Fatal(err)
	}
	if got := rec.requests(); len(got) != 1 || got[0].URI != "/v2/pools/web%3Fx%23y%20%25" {
		t.Errorf("requests are %v", got)
	}
}

func TestDoubtfulSuccessIsAnError(t *testing.T) {
	documents := []string{"Pools", "Pool", "APIVersion", "Metadata", "CreatePool", "UpdatePool", "DeletePool", "Ping"}
	cutShort := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "100")
		answer(200, jsonType, `{"name":"web"}`)(w, r)
	}
	for name, c := range map[string]struct {
		reply http.HandlerFunc
		only  []string
	}{
		"a web page":             {reply: answer(200, htmlType, "<title>Sign in</title>")},
		"a page served as text":  {reply: answer(200, textType, "\n<!DOCTYPE html><p>Sign in")},
		"fewer bytes than told":  {reply: cutShort},
		"another kind of 2xx":    {reply: answer(202, jsonType, `{"name":"web"}`)},
		"null":                   {answer(200, jsonType, "null"), documents},
		"an empty object":        {answer(200, jsonType, "{}"), documents},
		"JSON that stops":        {answer(200, jsonType, `{"name":"web","haproxy":{`), documents},
		"two documents":          {answer(200, jsonType, `{"name":"web"}{}`), documents},
		"another pool":           {answer(200, jsonType, `{"name":"db"}`), documents},
		"a list of null":         {answer(200, jsonType, `[null]`), documents},
		"a list of other things": {answer(200, jsonType, `[{"id":1}]`), documents},
		"prose":                  {answer(200, textType, "It works!"), append(documents, "Version")},
		"nothing":                {answer(200, textType, ""), append(documents, "Version", "LBConfig", "Template", "DefaultTemplate")},
		"a later API":            {answer(200, jsonType, `{"name":"web","apiVersion":"V3"}`), []string{"APIVersion"}},
	} {
		t.Run(name, func(t *testing.T) {
			client := clientOf(t, c.reply)
			for method, call := range calls {
				if c.only != nil && !slices.Contains(c.only, method) {
					continue
				}
				if err := call(t.Context(), client); err == nil || sentinelOf(err) != nil {
					t.Errorf("%s: error is %v, and matches %v", method, err, sentinelOf(err))
				}
			}
		})
	}
}

func TestMetadataDocuments(t *testing.T) {
	for name, c := range map[string]struct {
		body string
		want edgelbclient.Metadata
	}{
		"everything": {
			`{"name":"web","later":1,"stats":[{"port":9090,"private":["192.0.2.1"]}],
			"frontends":[{"name":"http","endpoints":[{"port":80,"private":["192.0.2.1"],"public":["198.51.100.1"]}]}],
			"aws":{"elbs":[{"name":"nlb","dns":"nlb.example","listeners":[{"port":443,"linkFrontend":"http"}],
			"state":{"status":"failed","reason":"quota"}}]}}`,
			edgelbclient.Metadata{
				Name:  "web",
				Stats: []edgelbclient.EndpointMetadata{{Port: 9090, Private: []string{"192.0.2.1"}}},
				Frontends: []edgelbclient.FrontendMetadata{{Name: "http", Endpoints: []edgelbclient.EndpointMetadata{
					{Port: 80, Private: []string{"192.0.2.1"}, Public: []string{"198.51.100.1"}},
				}}},
				AWS: edgelbclient.AWSMetadata{ELBs: []edgelbclient.BalancerMetadata{{
					Name: "nlb", DNS: "nlb.example",
					Listeners: []edgelbclient.ListenerMetadata{{Port: 443, LinkFrontend: "http"}},
					State:     edgelbclient.BalancerState{Status: "failed", Reason: "quota"},
				}}},
			},
		},
		"null lists": {`{"name":"web","frontends":null,"stats":null,"aws":null}`, edgelbclient.Metadata{Name: "web"}},
		"nulls within, and no name": {
			`{"frontends":[{"name":"http","endpoints":null}],"aws":{"elbs":[{"dns":null,"listeners":null,"state":null}]}}`,
			edgelbclient.Metadata{
				Name:      "web",
				Frontends: []edgelbclient.FrontendMetadata{{Name: "http"}},
				AWS:       edgelbclient.AWSMetadata{ELBs: []edgelbclient.BalancerMetadata{{}}},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := clientOf(t, answer(200, jsonType, c.body)).Metadata(t.Context(), "web")
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(&c.want, got); diff != "" {
				t.Errorf("metadata (-want +got):\n%s", diff)
			}
		})
	}
}
