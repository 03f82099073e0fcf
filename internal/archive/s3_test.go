package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// The e2e tests use a real server. This one gives the answers that are rare there.
func TestS3TellsAnObjectThatIsThereOrNotFromAFailure(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, code := http.StatusNotFound, "NoSuchBucket"
		switch {
		case r.Method == http.MethodPut && r.Header.Get("If-None-Match") != "*":
			return
		case r.Method == http.MethodPut:
			status, code = http.StatusPreconditionFailed, "PreconditionFailed"
		case r.URL.Path == "/audit/a/b/x":
			code = "NoSuchKey"
		}
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	}))
	defer server.Close()
	t.Setenv("AWS_ENDPOINT_URL_S3", server.URL)
	t.Setenv("AWS_REGION", "test")
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	b, err := openBucket("s3://audit/a/b/")
	ok(t, err)
	if err := b.put(t.Context(), "x", []byte("again")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second put gives %v", err)
	}
	if _, err := b.get(t.Context(), "x"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing object gives %v", err)
	}
	if _, err := b.get(t.Context(), "y"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing bucket gives %v", err)
	}

	t.Setenv("AWS_ENDPOINT_URL_S3", "http://user:hidden@127.0.0.1")
	for _, location := range []string{"s3://", "s3://audit", "https://127.0.0.1/audit"} {
		if _, err := openBucket(location); err == nil || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s gives %v", location, err)
		}
	}
}
