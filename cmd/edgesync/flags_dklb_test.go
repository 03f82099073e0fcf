package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/edgesync/edgesync/internal/daemon"
)

func TestInAPodTheListenersAreDklbs(t *testing.T) {
	var f dklbFlags
	var o daemon.Options
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	f.register(flags)
	if err := flags.Parse([]string{"--probe-backend-tls"}); err != nil {
		t.Fatal(err)
	}
	if err := f.apply(flags, &o, zerolog.Nop()); err != nil {
		t.Fatal(err)
	}
	if o.MetricsListen != ":10250" || o.DefaultBackendListen != ":8080" || f.admissionListen != ":8443" ||
		o.Admission != (daemon.Admission{ListenIsDefault: true}) || !o.Settings.ProbeBackends {
		t.Errorf("the options are %+v", o)
	}
}

func TestMalformedFeatureGatesLeaveBothOn(t *testing.T) {
	for _, tt := range []struct {
		list      string
		want      featureGates
		malformed bool
	}{
		{"", featureGates{true, true}, false},
		{"RegisterAdmissionWebhook=false", featureGates{false, true}, false},
		{"RegisterAdmissionWebhook=true, ServeAdmissionWebhook=False,", featureGates{true, false}, false},
		{"ServeAdmissionWebhook=false,RegisterAdmissionWebhook", featureGates{true, true}, true},
		{"ServeAdmissionWebhook=false,Other=true", featureGates{true, true}, true},
	} {
		if got, err := parseGates(tt.list); got != tt.want || (err != nil) != tt.malformed {
			t.Errorf("%q gives %+v and error %v, want %+v", tt.list, got, err, tt.want)
		}
	}
}

func TestKeyGivenInPlaceOfItsFileIsNotRepeated(t *testing.T) {
	const body = "c2VjcmV0"
	const key = "-----BEGIN PRIVATE KEY-----\n" + body + "\n-----END PRIVATE KEY-----\n"
	for flag, value := range map[string]string{
		"service-account-file":           fmt.Sprintf(`{"uid":"edgesync","private_key":%q}`, key),
		"admission-tls-private-key-file": key,
		"kubeconfig":                     "users:\n- user: {token: " + body + "}\n",
		"config":                         "dry-run: true\nedgelb-bearer-token: " + body + "\n",
	} {
		var out strings.Builder
		code := execute(t.Context(), []string{
			"run", "--kubernetes-cluster-framework-name=c", "--edgelb-host=127.0.0.1:1", "--dcos-url=https://127.0.0.1:1", "--listen=",
			"--data-dir", t.TempDir(), "--kubeconfig=absent", "--admission-tls-cert-file=absent", "--admission-listen=127.0.0.1:0", "--" + flag + "=" + value,
		}, &out, &out)
		if code != 1 || strings.Contains(out.String(), body) || !strings.Contains(out.String(), "--"+flag+" takes the name of a file") {
			t.Errorf("--%s: code %d and %q", flag, code, out.String())
		}
	}
}
