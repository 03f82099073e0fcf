package e2e

import (
	"net/http"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

func TestGuarantee5EmptyListOfPoolsDeletesNothing(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	web, secret := service{name: "web"}, newSecret(t, "tls", "store.test")
	e.apply(web, secret, secured(site("store", "edge", web), secret))
	e.run(quickResync, "--secret-grace=1ms")
	e.waitCertificate("edge", "store.test", secret, web)
	e.waitState("edge", "in-step")
	e.remove(secret) // so that nothing could upload it again
	e.waitSays("SecretReflectionError")

	head := e.head()
	lift := e.EdgeLB.Inject(standin.Fault{
		Method: http.MethodGet, Path: "/v2/pools", Times: -1, Status: http.StatusOK, ContentType: "application/json", Body: "[]",
	})
	e.waitRequests(3, http.MethodGet, "/v2/pools")
	lift()
	e.waitResyncs()
	if len(e.storedAt(secret)) != 1 {
		t.Error("the certificate of a live pool was deleted")
	}
	for _, event := range e.log() {
		if event.Seq > head && event.Live != nil {
			t.Errorf("event %d records a change to the pool", event.Seq)
		}
	}
}

func TestSecretThatTheStoreLosesIsPutBackOrReported(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	web, secret := service{name: "web"}, newSecret(t, "tls", "store.test")
	e.apply(web, secret, secured(site("store", "edge", web), secret))
	e.run(quickResync)
	e.waitCertificate("edge", "store.test", secret, web)
	path := e.storedAt(secret)[0]
	e.DCOS.DeleteSecret(path)
	e.waitCopies(secret, 1)

	e.remove(secret)
	e.waitSays("SecretReflectionError")
	e.DCOS.DeleteSecret(path)
	e.waitSays("pool edge: MissingSecret")

	e.apply(secret)
	e.waitCopies(secret, 1)
	e.waitState("edge", "in-step")
	e.checkRelaunches("edge", 0)
}
