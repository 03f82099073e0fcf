package admission

import (
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
)

func TestHookFailsClosedOnlyWhereItCanReachUs(t *testing.T) {
	for _, c := range []struct {
		outside bool
		address string
		want    registrationv1.FailurePolicyType
	}{{false, "service", registrationv1.Fail}, {true, "url", registrationv1.Fail}, {true, "service", registrationv1.Ignore}} {
		hook := map[string]any{"name": hookName, "clientConfig": map[string]any{c.address: "x"}}
		Registration{FailClosed: true, Outside: c.outside}.edit(map[string]any{"webhooks": []any{hook}})
		if hook["failurePolicy"] != c.want {
			t.Errorf("outside %t, by %s: the policy is %v, want %s", c.outside, c.address, hook["failurePolicy"], c.want)
		}
	}
}
