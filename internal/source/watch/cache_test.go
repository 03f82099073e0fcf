package watch

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/kinds"
)

func refTo(kind events.Kind, name string) events.Ref {
	if kind == events.KindIngressClass {
		return events.Ref{Kind: kind, Name: name}
	}
	return events.Ref{Kind: kind, Namespace: "shop", Name: name}
}

// ingress takes "-" for no class annotation.
func ingress(name, annotated, class, service, secret string) events.Object {
	object := events.Object{Ref: refTo(events.KindIngress, name), Ingress: &events.Ingress{
		ClassName: class,
		Rules:     []events.Rule{{Paths: []events.Path{{Backend: events.Backend{Service: service, Port: events.PortRef{Number: 80}}}}}},
		TLS:       []events.TLS{{Secret: secret}},
	}}
	if annotated != "-" {
		object.Annotations = map[string]string{annotation.ClassKey: annotated}
	}
	return object
}

func class(name, controller string, isDefault bool) events.Object {
	return events.Object{Ref: refTo(events.KindIngressClass, name), Class: &events.IngressClass{Controller: controller, Default: isDefault}}
}

func service(name, kind, protocol string, nodePort int) events.Object {
	return events.Object{Ref: refTo(events.KindService, name), Service: &events.Service{
		Type: kind, Ports: []events.ServicePort{{Protocol: protocol, Port: 80, NodePort: nodePort}},
	}}
}

func secret(name, digest string) events.Object {
	return events.Object{Ref: refTo(events.KindSecret, name), Secret: &events.Secret{Digest: digest}}
}

func withSplit(object events.Object, split string) events.Object {
	annotations := map[string]string{annotation.SplitKey: split}
	maps.Copy(annotations, object.Annotations)
	object.Annotations = annotations
	return object
}

func TestBatchesAreOrdered(t *testing.T) {
	l := newCache(Config{Secrets: true})
	step := func(objects []events.Object, want ...string) []events.Event {
		t.Helper()
		for _, object := range objects {
			l.set(object.Ref, &object, events.ViaWatch)
		}
		batch := l.diff()
		var got []string
		for _, event := range batch {
			got = append(got, describe(event))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("(-want +got):\n%s", diff)
		}
		return batch
	}
	step([]events.Object{ingress("i", "-", "c", "a", "s"), service("a", "NodePort", "TCP", 1), service("b", "NodePort", "TCP", 2),
		secret("s", ""), class("c", events.Controller, false)},
		"added IngressClass/c watch", "added Secret/s watch", "added Service/a watch", "added Ingress/i watch")

	next := ingress("i", "-", "c", "b", "s")
	step([]events.Object{next}, "added Service/b watch", "changed Ingress/i watch", "released Service/a watch")

	next.Manager, next.Addressed = "someone", true
	step([]events.Object{next})

	next.UID = "new"
	if batch := step([]events.Object{next}, "deleted Ingress/i watch", "added Ingress/i watch"); batch[0].Object.Manager != "" {
		t.Errorf("a deletion names the manager %q", batch[0].Object.Manager)
	}

	batch := step([]events.Object{class("c", "example.com/other", false)},
		"released Ingress/i watch", "released IngressClass/c watch", "released Secret/s watch", "released Service/b watch")
	if want := `its IngressClass "c" belongs to "example.com/other"`; batch[0].Reason != want {
		t.Errorf("reason %q, want %q", batch[0].Reason, want)
	}
}

func TestSecretsAreReleasedWhenNoLongerWatched(t *testing.T) {
	l := newCache(Config{Logged: []events.Object{ingress("i", "edgelb", "", "", "s"), secret("s", "")}})
	l.reselectAll(events.ViaList)
	if batch := l.diff(); len(batch) != 1 || describe(batch[0]) != "released Secret/s list" {
		t.Errorf("got %+v", batch)
	}
}

func TestOnlyWhatALoggedIngressNewlyLacksIsDoubted(t *testing.T) {
	for _, c := range []struct {
		name string
		next events.Object
		want []string
	}{
		{"what was missing before", ingress("i", "edgelb", "c", "missing", ""), nil},
		{"a Service that is there", ingress("i", "edgelb", "", "ready", ""), nil},
		{"a new Ingress has no route to lose", ingress("j", "edgelb", "", "new", ""), nil},
		{"a class whose lack makes a new Ingress ours", ingress("j", "-", "edgelb", "new", ""), []string{"edgelb"}},
		{"another controller's", ingress("i", "nginx", "", "new", ""), nil},
		{"a Service and a Secret", ingress("i", "edgelb", "", "new", "tls"), []string{"tls", "new"}},
		{"a Service with no node port yet", ingress("i", "edgelb", "", "inner", ""), []string{"inner"}},
		{"a class, and with it the rest", ingress("i", "-", "c", "new", ""), []string{"c", "new"}},
	} {
		l := newCache(Config{Secrets: true, Logged: []events.Object{
			ingress("i", "edgelb", "", "missing", ""), service("ready", "NodePort", "TCP", 1), service("inner", "ClusterIP", "TCP", 0),
		}})
		l.set(c.next.Ref, &c.next, events.ViaWatch)
		var got []string
		for _, ref := range slices.SortedFunc(maps.Keys(l.unconfirmed()), kinds.Compare) {
			got = append(got, ref.Name)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func drawObject(t *rapid.T) events.Object {
	pick := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
	name := pick("name", "a", "b", "c")
	var object events.Object
	switch rapid.SampledFrom(kinds.All()).Draw(t, "kind") {
	case events.KindIngress:
		object = ingress(name, pick("annotation", "-", "-", "edgelb", "nginx"), pick("class", "", "a", "b", "edgelb"), pick("service", "a", "b", "c"), pick("secret", "", "a", "b"))
	case events.KindIngressClass:
		object = class(pick("class", name, name, "edgelb"), pick("controller", events.Controller, "example.com/other"), rapid.Bool().Draw(t, "default"))
	case events.KindService:
		object = service(name, pick("type", "NodePort", "NodePort", "LoadBalancer"), pick("protocol", "TCP", "UDP"), rapid.IntRange(0, 3).Draw(t, "port"))
	default:
		object = secret(name, pick("digest", "1", "2"))
	}
	if (object.Ingress != nil || object.Service != nil) && rapid.Bool().Draw(t, "split") {
		split := pick("main", name, "a") + ": {" + pick("canary", "a", "b", "c") + ": 1}"
		object = withSplit(object, split)
	}
	object.UID, object.Manager = pick("uid", "1", "1", "2"), pick("manager", "", "kubectl")
	return object
}

func TestIncrementalSelectionEqualsSelectionFromNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		world, log := map[events.Ref]events.Object{}, map[events.Ref]events.Object{}
		usedPort := 0
		config := Config{Secrets: true, NodePortInUse: func(port int) bool { return port == usedPort }}
		l := newCache(config)
		commit := func(t *rapid.T) {
			for _, event := range l.diff() {
				if err := foldEvent(log, event); err != nil {
					t.Fatal(err)
				}
				now, exists := world[event.Object.Ref]
				if gone := !exists || now.UID != event.Object.UID; gone != (event.Type == events.ObjectDeleted) {
					t.Fatalf("%s, but gone is %t", describe(event), gone)
				}
			}
			want := kinds.Select(slices.Collect(maps.Values(world)), events.Settings{DefaultBackend: events.DefaultBackend{Service: config.DefaultBackend}}, config.NodePortInUse)
			got := slices.SortedFunc(maps.Values(log), func(a, b events.Object) int { return kinds.Compare(a.Ref, b.Ref) })
			if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(events.Object{}, "Manager")); diff != "" {
				t.Fatalf("(-from nothing +incremental):\n%s", diff)
			}
		}
		set := func(t *rapid.T) {
			object := drawObject(t)
			world[object.Ref] = object
			l.set(object.Ref, &object, events.ViaWatch)
		}
		t.Repeat(map[string]func(*rapid.T){
			"set": set, "set too": set, "set as well": set, "commit": commit,
			"delete": func(t *rapid.T) {
				ref := drawObject(t).Ref
				delete(world, ref)
				l.set(ref, nil, events.ViaWatch)
			},
			"recheck": func(t *rapid.T) {
				usedPort = rapid.IntRange(0, 3).Draw(t, "used port")
				l.reselectByPorts()
			},
			"crash": func(t *rapid.T) {
				config.Logged = slices.Collect(maps.Values(log))
				config.DefaultBackend = refTo(events.KindService, rapid.SampledFrom([]string{"", "a"}).Draw(t, "default backend"))
				l = newCache(config)
				listed := map[events.Kind][]*events.Object{}
				for _, object := range world {
					listed[object.Kind] = append(listed[object.Kind], &object)
				}
				for _, kind := range kinds.All() {
					l.replace(kind, listed[kind], events.ViaList)
				}
				l.reselectAll(events.ViaList)
			},
		})
		commit(t)
	})
}
