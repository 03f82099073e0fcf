package kube

import (
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/randfill"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/source/keypair"
	"github.com/edgesync/edgesync/internal/source/keypair/keypairtest"
)

func TestEveryIngressAPIGivesTheSameObject(t *testing.T) {
	const frame = `{"apiVersion": %q, "kind": "Ingress", "future": 1,
		"metadata": {"namespace": "shop", "name": "web", "uid": "u1", "creationTimestamp": "2020-01-02T04:04:05+01:00",
			"annotations": {"kubernetes.io/ingress.class": "edgelb", "edgesync.dcos.io/x": "y", "other": "dropped"}},
		"spec": {"tls": [{"hosts": ["a.example"], "secretName": "tls"}], %s},
		"status": {"loadBalancer": {"ingress": [{"ip": "10.0.0.1"}]}}}`
	const v1 = `"defaultBackend": {"service": {"name": "rest", "port": {"name": "http"}}},
		"rules": [{"host": "a.example", "http": {"paths": [
			{"path": "/a", "pathType": "ImplementationSpecific", "backend": {"service": {"name": "a", "port": {"number": 80}}}},
			{"path": "/b", "pathType": "Exact", "backend": {"resource": {"kind": "Bucket", "name": "b"}}}]}}, {}]`
	const beta = `"backend": {"serviceName": "rest", "servicePort": "http"},
		"rules": [{"host": "a.example", "http": {"paths": [
			{"path": "/a", "backend": {"serviceName": "a", "servicePort": 80}},
			{"path": "/b", "pathType": "Exact", "backend": {"resource": {"kind": "Bucket", "name": "b"}}}]}}, {}]`
	want := events.Object{
		Ref:         events.Ref{Kind: events.KindIngress, Namespace: "shop", Name: "web"},
		UID:         "u1",
		Created:     time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC),
		Addressed:   true,
		Annotations: map[string]string{annotation.ClassKey: "edgelb", "edgesync.dcos.io/x": "y"},
		Ingress: &events.Ingress{
			Default: &events.Backend{Service: "rest", Port: events.PortRef{Name: "http"}},
			Rules: []events.Rule{{Host: "a.example", Paths: []events.Path{
				{Path: "/a", Type: events.ImplementationSpecific, Backend: events.Backend{Service: "a", Port: events.PortRef{Number: 80}}},
				{Path: "/b", Type: events.Exact, Backend: events.Backend{Resource: "Bucket/b"}},
			}}, {}},
			TLS: []events.TLS{{Hosts: []string{"a.example"}, Secret: "tls"}},
		},
	}
	for version, spec := range map[string]string{NetworkingV1: v1, NetworkingV1beta1: beta, ExtensionsV1beta1: beta} {
		got, err := Decode(fmt.Appendf(nil, frame, version, spec))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v (-want +got):\n%s", version, err, diff)
		}
	}
	if _, err := Decode([]byte(`{"apiVersion": "v1", "kind": "Pod"}`)); err == nil {
		t.Error("a Pod was decoded")
	}
}

// The API server takes a key in any letter case. One that is dropped here is never
// refused, and its object is published without the ranges that it asks for.
func TestAMistypedKeyOfOursIsKeptToBeRefused(t *testing.T) {
	for _, key := range []string{"EdgeSync.dcos.io/allow-source-ranges", "edgesync.DCOS.io/allow-source-ranges"} {
		obj, err := Decode(fmt.Appendf(nil, `{"apiVersion": %q, "kind": "Ingress", "metadata": {"annotations": {%q: "10.0.0.0/8"}}}`, NetworkingV1, key))
		if err != nil {
			t.Fatal(err)
		}
		if config, err := annotation.Parse(&obj); err == nil || !config.Restricted {
			t.Errorf("with %s, the error is %v and restricted is %t", key, err, config.Restricted)
		}
	}
}

func TestOnlyOurServicesKeepAnnotations(t *testing.T) {
	for spec, want := range map[string]int{
		`{"type": "LoadBalancer"}`: 1,
		`{"type": "LoadBalancer", "loadBalancerClass": "example.com/other"}`: 0,
		`{"type": "NodePort"}`: 0,
	} {
		got, err := Decode([]byte(`{"apiVersion": "v1", "kind": "Service", "spec": ` + spec +
			`, "metadata": {"annotations": {"kubernetes.dcos.io/dklb-config": "name: a", "other": "b"}}}`))
		if err != nil || len(got.Annotations) != want {
			t.Errorf("%s: got %v, %v; want %d annotations", spec, got.Annotations, err, want)
		}
	}
}

func TestObjectsSurviveTheLogUnchanged(t *testing.T) {
	resources := []Resource{
		{events.KindIngress, NetworkingV1}, {events.KindIngress, NetworkingV1beta1},
		{events.KindIngressClass, NetworkingV1}, {events.KindIngressClass, NetworkingV1beta1},
		{events.KindService, CoreV1}, {events.KindSecret, CoreV1},
	}
	words := []string{"", "a", "\xff\xfe", "é\x00<\u2028", "\xed\xa0\x80", "edgesync.dcos.io/\xc3", "LoadBalancer"}
	rapid.Check(t, func(t *rapid.T) {
		object := rapid.SampledFrom(resources).Draw(t, "resource").New()
		randfill.NewWithSeed(rapid.Int64().Draw(t, "seed")).NumElements(0, 2).Funcs(
			func(s *string, c randfill.Continue) { *s = words[c.Intn(len(words))] },
			func(s *corev1.ServiceType, c randfill.Continue) { *s = corev1.ServiceType(words[c.Intn(len(words))]) },
		).Fill(object)
		item, err := Convert(object)
		if err != nil {
			t.Fatal(err)
		}
		data, err := json.Marshal(item.Object)
		if err != nil {
			t.Fatal(err)
		}
		var back events.Object
		if err := json.Unmarshal(data, &back); err != nil || !reflect.DeepEqual(*item.Object, back) {
			t.Fatalf("error %v (-before +after):\n%s", err, cmp.Diff(*item.Object, back))
		}
	})
}

func newSecret(crt, key, note string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "tls", Annotations: map[string]string{
			dklbHashAnnotation: note, "edgesync.dcos.io/copy": key, corev1.LastAppliedConfigAnnotation: key,
		}},
		Data: map[string][]byte{"tls.crt": []byte(crt), "tls.key": []byte(key)},
	}
}

func TestSecretBecomesPublicFactsAlone(t *testing.T) {
	crt, key := keypairtest.New(t, "shop.example")
	digest := keypair.Digest([]byte(crt + key))
	note := fmt.Sprintf("%x", md5.Sum([]byte(crt+key)))
	facts := func(dklbDigest string, current bool) *events.Secret {
		return &events.Secret{
			Digest: digest, DklbDigest: dklbDigest, DklbCurrent: current,
			Subject: "CN=shop.example", Issuer: "CN=shop.example", DNSNames: []string{"shop.example"},
			NotBefore: keypairtest.NotAfter.AddDate(-1, 0, 0), NotAfter: keypairtest.NotAfter, KeyType: events.ECDSA,
		}
	}
	var last *pairMemo
	for _, c := range []struct {
		name   string
		secret *corev1.Secret
		want   *events.Secret
	}{
		{"uploaded by dklb", newSecret(crt, key, note), facts(digest, true)},
		{"renewed since", newSecret(crt, key, "0ld"), facts(digest, false)},
		{"unloadable as dklb joins it", newSecret(strings.TrimSpace(crt), key, note), facts("", false)},
		{"no pair", &corev1.Secret{}, &events.Secret{Invalid: errNoCertificate.Error()}},
		{"no key", &corev1.Secret{Data: map[string][]byte{"tls.crt": []byte(crt)}}, &events.Secret{Invalid: errNoKey.Error()}},
	} {
		memo := pairMemo{}
		item := secretItem(c.secret, memo.reusing(last)(c.secret))
		if diff := cmp.Diff(c.want, item.Object.Secret); diff != "" || item.Object.Annotations != nil {
			t.Errorf("%s: annotations %v (-want +got):\n%s", c.name, item.Object.Annotations, diff)
		}
		last = &memo
	}
}

func TestBundleIsOnlyGivenForItsDigest(t *testing.T) {
	crt, key := keypairtest.New(t, "shop.example")
	if got, err := Bundle(newSecret(crt, key, ""), keypair.Digest([]byte(crt+key))); err != nil || string(got) != crt+key {
		t.Errorf("right digest: got %d bytes, %v", len(got), err)
	}
	if _, err := Bundle(newSecret(crt, key, ""), "0ld"); !errors.Is(err, ErrPairChanged) {
		t.Errorf("old digest: got %v", err)
	}
}
