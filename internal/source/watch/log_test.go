package watch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
)

const waitLimit = 30 * time.Second

// memoryLog is a log that stores events as the real one does, through their
// encoding, and fails the test for one that does not follow from the last.
type memoryLog struct {
	t *testing.T
	// namespace, if set, keeps other namespaces' objects out of lines.
	namespace string

	mu      sync.Mutex
	wake    chan struct{}
	objects map[events.Ref]events.Object
	cursors events.Cursors
	appends int
	// lines has one for each event and each turn of the view, not yet expected.
	lines  []string
	fresh  bool
	reason string
	broken error
}

func newLog(t *testing.T) *memoryLog {
	return &memoryLog{t: t, wake: make(chan struct{}, 1), objects: map[events.Ref]events.Object{}}
}

// config is that of a daemon which starts on the log.
func (l *memoryLog) config() Config {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fresh = false
	return Config{Logged: slices.Collect(maps.Values(l.objects)), Cursors: l.cursors, Append: l.append, OnView: l.onView, Secrets: true}
}

// change runs f under the lock, and wakes a waiter.
func (l *memoryLog) change(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *memoryLog) append(cursors events.Cursors, batch []events.Event) (err error) {
	l.change(func() {
		if err = l.broken; err != nil {
			return
		}
		l.appends++
		l.cursors = cursors
		for _, event := range batch {
			if err := foldEvent(l.objects, event); err != nil {
				l.t.Error(err)
			}
			if ns := event.Object.Namespace; l.namespace == "" || ns == "" || ns == l.namespace {
				l.lines = append(l.lines, describe(event))
			}
		}
	})
	return err
}

func (l *memoryLog) onView(fresh bool, reason string) {
	l.change(func() {
		if fresh == l.fresh {
			l.t.Errorf("OnView(%t, %q) is no transition", fresh, reason)
		}
		l.fresh = fresh
		if fresh {
			l.lines = append(l.lines, "fresh")
		} else {
			l.lines, l.reason = append(l.lines, "stale"), reason
		}
	})
}

func describe(e events.Event) string {
	return fmt.Sprintf("%s %s/%s %s", strings.TrimPrefix(string(e.Type), "object."), e.Object.Kind, e.Object.Name, e.Via)
}

func foldEvent(objects map[events.Ref]events.Object, event events.Event) error {
	data, err := events.Encode(&event)
	if err != nil {
		return err
	}
	if event, err = events.Decode(data); err != nil {
		return err
	}
	object := event.Object
	old, held := objects[object.Ref]
	switch {
	case held == (event.Type == events.ObjectAdded), held && old.UID != object.UID,
		event.Type == events.ObjectChanged && same(&old, object),
		(event.Type == events.ObjectReleased) != (event.Reason != ""):
		return fmt.Errorf("event does not follow from the log: %s", data)
	case event.Type == events.ObjectAdded, event.Type == events.ObjectChanged:
		objects[object.Ref] = *object
	default:
		delete(objects, object.Ref)
	}
	return nil
}

// expect waits for as many lines as it is given, and compares all there are.
func (l *memoryLog) expect(want ...string) {
	l.t.Helper()
	deadline := time.After(waitLimit)
	for late := false; ; {
		l.mu.Lock()
		got, reason := l.lines, l.reason
		done := late || len(got) >= len(want)
		if done {
			l.lines = nil
		}
		l.mu.Unlock()
		if done {
			if diff := cmp.Diff(want, got); diff != "" {
				l.t.Fatalf("log (-want +got):\n%s\nlast stale for: %s", diff, reason)
			}
			return
		}
		select {
		case <-l.wake:
		case <-deadline:
			late = true
		}
	}
}

func (l *memoryLog) expectReason(want string) {
	l.t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !strings.Contains(l.reason, want) {
		l.t.Errorf("the view was lost for %q, want %q", l.reason, want)
	}
}

func (l *memoryLog) object(kind events.Kind, name string) events.Object {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.objects[events.Ref{Kind: kind, Namespace: l.namespace, Name: name}]
}

func (l *memoryLog) appendCount() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.appends
}

// start runs a source until stop is called or the test ends.
func start(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("Run: %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The manifests below suit a folder and a cluster alike.

const ourClass = "annotations: {kubernetes.io/ingress.class: edgelb}"

func ingressYAML(namespace, name, meta, service, spec string) string {
	return fmt.Sprintf(`---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: %s, name: %s, %s}
spec: {defaultBackend: {service: {name: %s, port: {number: 80}}}, %s}
`, namespace, name, meta, service, spec)
}

func serviceYAML(namespace, name, kind string, nodePort int) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Service
metadata: {namespace: %s, name: %s}
spec: {type: %s, ports: [{port: 80, nodePort: %d}]}
`, namespace, name, kind, nodePort)
}

func secretYAML(namespace, name, crt, key string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Secret
metadata: {namespace: %s, name: %s}
stringData: {tls.crt: %q, tls.key: %q}
`, namespace, name, crt, key)
}

func classYAML(name, controller string) string {
	return fmt.Sprintf(`---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: %s}
spec: {controller: %s}
`, name, controller)
}
