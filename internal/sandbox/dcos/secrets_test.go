package dcos

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSecretsAPI(t *testing.T) {
	c := newClient(t, Options{})
	must(t, c.SetSecret("dir/sub/seeded", []byte("s")))
	var want []int
	for _, step := range []struct {
		method, path, media, body string
		status                    int
		part                      string
	}{
		{"GET", "dir/x", "", "", 404, mediaJSON},
		{"PATCH", "dir/x", mediaJSON, `{"value":"0"}`, 404, ""},
		{"DELETE", "dir/x", "", "", 404, ""},
		{"PUT", "dir/x", mediaJSON, `{"value":"1"}`, 201, ""},
		{"PUT", "dir/x", mediaJSON, `{"value":"2"}`, 409, ""},
		{"GET", "dir/x", "", "", 200, `{"value":"1"}`},
		{"PATCH", "dir/x", mediaJSON, `{"value":"3"}`, 204, ""},
		{"GET", "dir/x", "", "", 200, `{"value":"3"}`},
		{"PUT", "dirt", mediaFile, "raw", 201, ""},
		{"GET", "dirt", "", "", 200, mediaFile + " raw"},
		{"GET", "dir?list=true", "", "", 200, `{"array":["sub/seeded","x"]}`},
		{"GET", "?list=true", "", "", 200, `{"array":["dir/sub/seeded","dir/x","dirt"]}`},
		{"GET", "none?list=true", "", "", 200, `{"array":[]}`},
		{"PUT", "tls.crt", mediaJSON, `{"value":"1"}`, 400, ""},
		{"PUT", "/lead", mediaJSON, `{"value":"1"}`, 400, ""},
		{"PUT", "y", mediaJSON, `{}`, 400, ""},
		{"PUT", "y", "text/plain", `{"value":"1"}`, 400, ""},
		{"PUT", "y", mediaFile, strings.Repeat("x", maxSecretSize+1), 413, ""},
		{"POST", "y", mediaJSON, `{"value":"1"}`, 405, ""},
		{"DELETE", "dir/x", "", "", 204, ""},
	} {
		c.expect(step.method+" "+storePath+step.path, step.media, step.body, step.status, step.part)
		want = append(want, step.status)
	}
	var got []int
	for _, call := range c.SecretCalls() {
		got = append(got, call.Status)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("recorded calls (-want +got):\n%s", diff)
	}

	c.Forbid(Secrets, true)
	c.expect("DELETE "+storePath+"dirt", "", "", 403, "")
	c.expect(listRoot, "", "", 403, "")
	if !c.DeleteSecret("dir/sub/seeded") || c.DeleteSecret("dir/x") {
		t.Error("DeleteSecret is wrong about what existed")
	}
	if diff := cmp.Diff([]string{"dirt"}, c.SecretPaths()); diff != "" {
		t.Errorf("secrets (-want +got):\n%s", diff)
	}
}

func TestOpenSourceHasNoSecretStore(t *testing.T) {
	c := newClient(t, Options{OpenSource: true})
	c.expect("PUT "+storePath+"x", mediaJSON, `{"value":"1"}`, 404, "text/html")
	if c.SetSecret("x", nil) == nil {
		t.Error("a secret was seeded")
	}
}

func TestDeliveryFollowsTheDirectoryRule(t *testing.T) {
	c := newClient(t, Options{})
	const stored, service = "aGk=", "/dcos-edgelb/pools/web"
	for path, want := range map[string]string{
		"x":                            stored,
		"dcos-edgelb/x":                stored,
		"dcos-edgelb/pools/web/x":      stored,
		"dcos-edgelb/__dcos_base64__x": "hi",
		"dcos-edgelb/pools/we/x":       "",
		"dcos-edgelb/pools/other/x":    "",
		"dcos-edgelb/pools/web/sub/x":  "",
	} {
		must(t, c.SetSecret(path, []byte(stored)))
		if got, err := c.DeliverSecret(path, service); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v, want %q", path, got, err, want)
		}
	}
	for _, path := range []string{"absent", "/x"} {
		if _, err := c.DeliverSecret(path, service); err == nil {
			t.Errorf("%s was delivered", path)
		}
	}
}
