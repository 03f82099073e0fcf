package kube

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"golang.org/x/text/encoding/unicode"
)

func TestKubeconfigAndItsFilesAsPeopleSaveThem(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Namespace","metadata":{"uid":%q}}`, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	files := map[string]string{
		"token": "s3cret\n",
		"ca":    string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		"config": `{"current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
			"users": [{"name": "a", "user": {"tokenFile": "token"}}],
			"clusters": [{"name": "a", "cluster": {"server": "` + server.URL + `", "certificate-authority": "ca"}}]}`,
	}
	for name, save := range map[string]func(string) string{
		"clean":           func(text string) string { return text },
		"a mark and CRLF": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16": func(text string) string {
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return wide
		},
	} {
		dir := t.TempDir()
		for file, text := range files {
			if err := os.WriteFile(filepath.Join(dir, file), []byte(save(text)), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		check := func(client *Client, err error) {
			var sent string
			if err == nil {
				sent, err = client.ClusterUID(t.Context())
			}
			if sent != "Bearer s3cret" || err != nil {
				t.Errorf("%s: the server got %q, %v", name, sent, err)
			}
		}
		check(Connect(filepath.Join(dir, "config"), "test"))
		check(ConnectReloading(filepath.Join(dir, "config"), "test", zerolog.Nop()))
	}
}

func TestBadKubeconfigIsExplainedWithoutItsToken(t *testing.T) {
	const user = "- {name: a, user: {token: s3cret}}\n"
	for text, want := range map[string]string{
		"users:\n" + user + user:            "not a valid kubeconfig",
		"users:\n\t" + user:                 "not a valid kubeconfig",
		"users: [{user: {token: *s3cret}}]": "not a valid kubeconfig",
		"---\n---\ncurrent-context: a\n":    "one YAML document",
	} {
		path := filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Connect(path, "test"); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}
