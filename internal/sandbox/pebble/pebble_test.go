package pebble

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyTheRightProofGetsACertificate(t *testing.T) {
	program := toolstest.Require(t, tools.Pebble)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	pages := http.NewServeMux()
	site := httptest.NewServer(pages)
	defer site.Close()
	server, err := Start(ctx, program, t.TempDir(), netip.MustParseAddrPort(site.Listener.Addr().String()))
	must(t, err)
	defer server.Close()

	right, err := server.Order(ctx, "right.test")
	must(t, err)
	wrong, err := server.Order(ctx, "wrong.test")
	must(t, err)
	pages.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, right.Proof) })

	if err := wrong.Validate(ctx); err == nil || !strings.Contains(err.Error(), "unauthorized") {
		t.Errorf("another order's proof gives %v, want a refusal", err)
	}
	must(t, right.Validate(ctx))
	issued, err := right.Issue(ctx)
	must(t, err)
	must(t, issued.Leaf.VerifyHostname("right.test"))
	_, err = tls.X509KeyPair([]byte(issued.Chain), []byte(issued.Key))
	must(t, err)
}
