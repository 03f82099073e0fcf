package main

import (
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
