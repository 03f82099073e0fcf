package checker_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/checker"
)

const secret = "a-private-key"

// history plays a daemon of cluster "c" that does all things right, unless a test
// steps in.
type history struct {
	*checker.Daemon
	records [][]byte
	version int
	// live is the document of pool "edge".
	live string
}

// newHistory has a daemon with a fresh view of Service "web", and of an Ingress
// "one" that sends a.test/api there.
func newHistory() *history {
	h := &history{Daemon: checker.New(secret).Cluster("c").Store().Daemon("first")}
	h.log("daemon.started", "")
	h.apply(service("web", "NodePort", 30001))
	h.apply(ingress("one", "/api"))
	h.sync()
	return h
}

func text(value any) string {
	out, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(out)
}

func (h *history) log(typ, fields string, args ...any) {
	line := fmt.Sprintf(`{"seq":%d,"time":%s,"type":%q,"pool":"edge"`+fields+`}`, append([]any{len(h.records) + 1, text(time.Now()), typ}, args...)...)
	h.records = append(h.records, []byte(line))
	h.Logged([]byte(line))
}

func (h *history) sync() {
	time.Sleep(time.Millisecond)
	for _, kind := range []string{"Ingress", "Service", "Secret"} {
		h.Listed(kind)
	}
	h.log("view.synced", "")
}

// change changes an object behind the daemon's back.
func (h *history) change(ref checker.Ref, o *checker.Object) {
	h.version++
	h.ObjectIs(ref, h.version, o)
	time.Sleep(time.Millisecond)
}

func (h *history) apply(o *checker.Object) {
	h.change(o.Ref, o)
	h.log("object.changed", `,"object":%s`, text(o))
}

func (h *history) remove(o *checker.Object) {
	h.change(o.Ref, nil)
	h.log("object.deleted", `,"object":%s`, text(o))
}

func document(pool string) string {
	if pool == "" {
		return "null"
	}
	return fmt.Sprintf(`{"pieces":[{"text":%s}]}`, text(pool))
}

// find has the pool be there, and be recorded.
func (h *history) find(pool string) {
	h.live = pool
	h.PoolIs("edge", []byte(pool))
	h.log("pool.observed", `,"live":{"document":%s}`, document(pool))
}

// pin rolls the pool back to a version that it has had.
func (h *history) pin(pool string) {
	live := h.live
	h.PoolIs("edge", []byte(pool))
	h.log("pool.observed", `,"live":{"revision":"r1","document":%s}`, document(pool))
	h.find(live)
	h.log("operator.decided", `,"decision":{"verb":"rollback","pool":"edge","pin":{"revision":"r1"}}`)
}

// backOut sends a pool that is to undo a change of Ingress "one".
func (h *history) backOut(pool string) {
	h.Read("edge", []byte(h.live))
	h.log("write.intended", `,"intent":{"basis":%d,"document":%s,"causes":[{"owner":%s,"backedOut":true}]}`,
		len(h.records), document(pool), text(ingress("one", "").Ref))
	h.Sends("edge", []byte(pool))
}

func (h *history) intend(pool string) {
	h.Read("edge", []byte(h.live))
	h.log("write.intended", `,"intent":{"basis":%d,"document":%s}`, len(h.records), document(pool))
}

func (h *history) settle(result, pool string) {
	h.log("write.settled", `,"outcome":{"intent":%d,"result":%q},"live":{"document":%s}`, len(h.records), result, document(pool))
}

func (h *history) send(pool string, relaunched bool) {
	h.intend(pool)
	w := h.Sends("edge", []byte(pool))
	w.Stored([]byte(pool), relaunched)
	w.Acknowledged()
	h.live = pool
}

func (h *history) write(pool string) {
	h.send(pool, false)
	h.settle("applied", pool)
}

func object(kind, name string, annotations ...string) *checker.Object {
	o := &checker.Object{
		Ref: checker.Ref{Kind: kind, Namespace: "ns", Name: name}, UID: name, Created: time.Now(),
		Annotations: map[string]string{checker.ConfigKey: `{"name":"edge"}`},
	}
	for i := 0; i < len(annotations); i += 2 {
		o.Annotations[annotations[i]] = annotations[i+1]
	}
	return o
}

func service(name, typ string, nodePort int) *checker.Object {
	o := object("Service", name)
	o.Service = &checker.Service{Type: typ, Ports: []checker.ServicePort{{Port: 80, NodePort: nodePort}}}
	return o
}

func ingress(name, prefix string, annotations ...string) *checker.Object {
	path := checker.Path{Path: prefix, Type: "Prefix"}
	path.Backend.Service, path.Backend.Port.Number = "web", 80
	o := object("Ingress", name, annotations...)
	o.Ingress = &checker.Ingress{Rules: []checker.HostRule{{Host: "a.test", Paths: []checker.Path{path}}}}
	return o
}

// pool returns a document with a rule for each "INGRESS PREFIX", behind an
// operator's.
func pool(routes ...string) string {
	rules, backends := `{"backend":"legacy","hostEq":"legacy.test"}`, `{"name":"legacy"}`
	for _, route := range routes {
		name, prefix, _ := strings.Cut(route, " ")
		rules += fmt.Sprintf(`,{"backend":"c:ns:%s:web:80","hostReg":"^a[.]test$","pathReg":%s}`, name, text("^"+prefix+"(/|$)"))
		backends += fmt.Sprintf(`,{"name":"c:ns:%s:web:80","services":[{"endpoint":{"port":30001}}]}`, name)
	}
	return fmt.Sprintf(`{"name":"edge","later":1.50,"haproxy":{"frontends":[{"name":"public","bindPort":80,"protocol":"HTTP",`+
		`"linkBackend":{"map":[%s]}}],"backends":[%s]}}`, rules, backends)
}

func with(doc, old, replacement string) string {
	if !strings.Contains(doc, old) {
		panic(old + " is not in " + doc)
	}
	return strings.ReplaceAll(doc, old, replacement)
}

// withFrontend adds a frontend of the cluster's, and a backend if it has a default.
func withFrontend(doc, name string, port int, protocol string, nodePort int) string {
	frontend := fmt.Sprintf(`{"name":"c:ns:%s","bindPort":%d,"protocol":%q`, name, port, protocol)
	if nodePort != 0 {
		frontend += fmt.Sprintf(`,"linkBackend":{"defaultBackend":"c:ns:%s"}`, name)
		doc = with(doc, `"backends":[`, fmt.Sprintf(`"backends":[{"name":"c:ns:%s","services":[{"endpoint":{"port":%d}}]},`, name, nodePort))
	}
	return with(doc, `"frontends":[`, `"frontends":[`+frontend+`},`)
}

func database(name string, nodePort int) *checker.Object {
	o := service(name, "LoadBalancer", nodePort)
	o.Service.Ports[0].Port = 5432
	return o
}
