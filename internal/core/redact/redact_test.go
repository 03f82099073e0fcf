package redact_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/redact"
)

func withLine(line string) *edgelbclient.Pool {
	return &edgelbclient.Pool{Name: "web", HAProxy: edgelbclient.HAProxy{Backends: []edgelbclient.Backend{{MiscStrs: []string{line, "next"}}}}}
}

func TestCredentialsAreReplacedAndThePoolStaysAPool(t *testing.T) {
	pools := []*edgelbclient.Pool{{Name: "web", EnvironmentVariables: map[string]string{"ELB_FILE_KEY": "s3cr3t"}}}
	for _, line := range []string{
		"-----BEGIN RSA PRIVATE KEY-----\ns3cr3t\n-----END RSA PRIVATE KEY-----",
		`http-request set-header Authorization "Bearer s3cr3t"`,
		`http-request set-header Authorization Basic\ s3cr3t`,
		"http-request set-header Authorization token=s3cr3t",
		"http-request set-header Authorization TOKEN=s3cr3t",
		`http-request set-header Authorization "bEAREr s3cr3t"`,
		"acl ok hdr(x) eyJhbGciOiJSUzI1NiJ9.s3cr3t.sig",
		"user admin insecure-password s3cr3t",
		"stats auth admin:s3cr3t",
	} {
		pools = append(pools, withLine(line))
	}
	for _, pool := range pools {
		text, err := redact.Text(pool)
		if err != nil || strings.Contains(text, "s3cr3t") || !strings.Contains(text, redact.Marker) || !json.Valid([]byte(text)) {
			t.Errorf("redacted, a pool is %s, %v", text, err)
		}
		clean, _ := redact.Parse(text)
		if again, _ := redact.Text(clean); again != text || redact.Revision(pool, text) != redact.Revision(clean, again) {
			t.Errorf("redacting %s again gives %s", text, again)
		}
	}
	if pools[0].EnvironmentVariables["ELB_FILE_KEY"] != "s3cr3t" {
		t.Error("the original was modified")
	}
}

func TestRoutesThatOnlySoundSecretStay(t *testing.T) {
	const line = "use_backend c:ns:basic:bearer:80 if { path_reg ^/password/token$ } # edgesync c:ns:basic:Ingress"
	if text, _ := redact.Text(withLine(line)); !strings.Contains(text, line) {
		t.Errorf("the pool is %s", text)
	}
}
