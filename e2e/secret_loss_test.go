package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/dcos"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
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
	for _, mayNotRead := range []bool{true, false} {
		e.DCOS.Forbid(dcos.SecretReads, mayNotRead)
		e.DCOS.DeleteSecret(path)
		e.waitCopies(secret, 1)
	}

	e.remove(secret)
	e.waitSays("SecretReflectionError")
	e.DCOS.DeleteSecret(path)
	e.waitSays("pool edge: MissingSecret")

	e.apply(secret)
	e.waitCopies(secret, 1)
	e.waitState("edge", "in-step")
	e.checkRelaunches("edge", 0)
}

func TestPoolThatIsLostWithTheStoreWaitsForAnOperator(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	const private = `{"name":"edge","role":"*","haproxy":{"stats":{"bindPort":0}}}`
	e.putPool(private)
	db := service{name: "db", pool: "edge", port: 5432}
	e.apply(db)
	e.run()
	e.waitAnswer("edge", "tcp://:5432", db.label())
	addresses, _ := e.instanceAddresses("edge")
	e.waitAddresses(db.ref(), addresses...)

	// The second round shows that the first has left the evidence in place.
	for range 2 {
		e.stop()
		e.EdgeLB.Delete("edge")
		if err := os.Remove(filepath.Join(e.DataDir(), "edgesync.db")); err != nil {
			t.Fatal(err)
		}
		e.run(quickResync)
		e.waitSays("has vanished from Edge-LB", "create it again")
		e.waitIdle()
		e.waitPools()
	}
	e.putPool(private)
	e.waitAnswer("edge", "tcp://:5432", db.label())
}
