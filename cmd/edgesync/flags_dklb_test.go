package main

import "testing"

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
