package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/edgesync/edgesync/internal/daemon"
	"github.com/edgesync/edgesync/internal/source/keypair/keypairtest"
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

func TestARecorderLeavesTheMastersPortsAlone(t *testing.T) {
	var f dklbFlags
	o := daemon.Options{RecordOnly: true}
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	f.register(flags)
	if err := f.apply(flags, &o, zerolog.Nop()); err != nil {
		t.Fatal(err)
	}
	if o.MetricsListen != "" || o.DefaultBackendListen != "" {
		t.Errorf("it listens on %q and %q", o.MetricsListen, o.DefaultBackendListen)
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

func TestWebhookLeavesMarathonsPortAloneOutsideAPod(t *testing.T) {
	crt, key := keypairtest.New(t, "hook.test")
	pair := filepath.Join(t.TempDir(), "pair.pem")
	if err := os.WriteFile(pair, []byte(crt+key), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ kubeconfig, flag, want string }{
		{"", "--pod-name=a", ":8443"},
		{"kubeconfig", "--pod-name=a", ":9748"},
		{"kubeconfig", "--admission-listen=:8443", ":8443"},
	} {
		var f dklbFlags
		o := daemon.Options{Kubeconfig: c.kubeconfig}
		flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
		f.register(flags)
		if err := flags.Parse([]string{c.flag, "--admission-tls-cert-file", pair, "--admission-tls-private-key-file", pair}); err != nil {
			t.Fatal(err)
		}
		if err := f.apply(flags, &o, zerolog.Nop()); err != nil || o.Admission.Listen != c.want {
			t.Errorf("%+v gives %q, %v", c, o.Admission.Listen, err)
		}
	}
}
