package e2e

import "testing"

func TestDefaultCertificateIsPresentedAndRenewed(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	web := service{name: "web"}
	own := newSecret(t, "own", "own.test")
	fallback := newSecret(t, "fallback", "fallback.test")
	e.apply(web, own, fallback, secured(site("own", "edge", web), own), secured(site("bare", "edge", web), own))
	e.run("--default-certificate", fallback.ref().Namespace+"/fallback")
	e.waitCertificate("edge", "bare.test", fallback, web)
	e.checkCertificate("edge", "own.test", own, web)

	renewed := newSecret(t, "fallback", "fallback.test")
	e.apply(renewed)
	e.waitCertificate("edge", "bare.test", renewed, web)
	e.checkCertificate("edge", "own.test", own, web)
}
