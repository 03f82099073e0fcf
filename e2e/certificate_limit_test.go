package e2e

import (
	"fmt"
	"testing"
)

func TestThirtyFirstCertificateHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	web := service{name: "web"}
	objects := []object{web}
	var last tlsSecret
	for i := range 30 {
		name := fmt.Sprint("site", i)
		last = newSecret(t, name, name+".test")
		objects = append(objects, last, secured(site(name, "edge", web), last))
	}
	e.apply(objects...)
	e.run()
	e.waitCertificate("edge", "site29.test", last, web)

	extra := newSecret(t, "extra", "extra.test")
	late := secured(site("extra", "edge", web), extra)
	e.apply(extra, late)
	e.waitTold(late.ref(), "SecretReflectionError", `"extra"`, "30 certificates")
	e.waitAnswer("edge", "http://extra.test/", web.label())
	e.checkCertificate("edge", "site29.test", last, web)
	e.checkRelaunches("edge", 0)
	e.waitCopies(extra, 0)
}
