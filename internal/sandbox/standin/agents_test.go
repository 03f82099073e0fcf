package standin

import "testing"

func TestInstanceIsKilledBeforeAnOfferIsLookedFor(t *testing.T) {
	for name, doc := range map[string]string{
		"a port of no agent":    poolJSON(three, httpToA+","+frontendJSON(50051, "HTTP", "a", ""), backendA),
		"a public agent's port": poolJSON(three+`"role":"*",`, httpToA, backendA),
		"too much memory":       poolJSON(three+`"mem":1000000,`, httpToA, backendA),
		"too little memory":     poolJSON(three+`"mem":1,`, httpToA, backendA),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{FollowCount: true})
			r.apply(poolJSON(three, httpToA, backendA))
			if r.try(doc) == nil {
				t.Error("the instance has started")
			}
			r.expectInstances("current", "current")
			r.apply(poolJSON(three, httpToA, backendA))
			r.expectInstances("current", "current", "current")
		})
	}
}

func TestRelaunchStartsFromTheOldConfigWithTheNewSecrets(t *testing.T) {
	pem := certificate(t, "web.test")
	r := newRig(t, Options{Secrets: func(string, string) ([]byte, error) { return pem, nil }})
	secured := func(settings, file, backend string) string {
		return poolJSON(settings+`"secrets":[{"secret":"web","file":"`+file+`"}],`,
			httpToA+","+frontendJSON(443, "HTTPS", "a", `"certificates":["$SECRETS/`+file+`"],`), backend)
	}
	refused := backendJSON("a", "HTTP", portB, `"miscStrs":["nonsense"],`)
	r.apply(secured("", "old", backendA))

	if r.try(secured(`"mem":256,`, "old", refused)) == nil {
		t.Error("HAProxy took the config")
	}
	r.expectInstances("old")
	r.get(80, "/").expectFrom(t, "a")

	if r.try(secured("", "new", refused)) == nil {
		t.Error("HAProxy took the config")
	}
	r.expectInstances("silent")
}
