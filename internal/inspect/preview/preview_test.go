package preview

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/manifest"
)

func read(t *testing.T, documents ...string) []events.Object {
	t.Helper()
	objects, err := manifest.ReadFrom("test.yaml", strings.NewReader(strings.Join(documents, "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func service(metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {%s}, spec: {%s}}", metadata, spec)
}

func ingress(class, path, more string) string {
	return fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {ingressClassName: %s, %s
  rules: [{http: {paths: [{path: %q, pathType: ImplementationSpecific, backend: {service: {name: app, port: {name: http}}}}]}}]}}`, class, more, path)
}

func TestOverlayKeepsWhatTheServerSet(t *testing.T) {
	live := read(t, service("name: a, uid: live, creationTimestamp: '2040-01-01T00:00:00Z'",
		"type: NodePort, ports: [{name: x, port: 1, nodePort: 30001}, {name: z, port: 2, nodePort: 30002}]"))
	applied, err := overlay(live, read(t,
		service("name: a, uid: stale", "type: LoadBalancer, ports: [{name: renamed, port: 1}, {name: z, port: 3}, {name: added, port: 4}]"),
		service("name: b, creationTimestamp: '2001-01-01T00:00:00Z'", "ports: [{port: 1}]"),
	), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	if err != nil {
		t.Fatal(err)
	}
	var nodePorts []int
	for _, obj := range applied {
		for _, port := range obj.Service.Ports {
			nodePorts = append(nodePorts, port.NodePort)
		}
	}
	if diff := cmp.Diff([]int{30001, 30002, firstPlaceholder, 0}, nodePorts); diff != "" {
		t.Errorf("node ports (-want +got):\n%s", diff)
	}
	if applied[0].UID != "live" || applied[0].Created != live[0].Created || !applied[1].Created.After(live[0].Created) {
		t.Errorf("the identities are %+v", applied)
	}

	_, err = overlay(live, read(t, service("name: c", "type: NodePort, ports: [{port: 1, nodePort: 30002}]")), time.Time{})
	if err == nil || !strings.Contains(err.Error(), "node port 30002 belongs to Service/default/a") {
		t.Errorf("a taken node port gives %v", err)
	}
}

func TestValidateJudgesOnlyWhatTheFilesHold(t *testing.T) {
	const tls = "tls: [{secretName: cert}],"
	annotated := func(class, annotation string) string {
		return strings.Replace(ingress(class, "/", ""), "name: web", "name: web, annotations: {"+annotation+"}", 1)
	}
	for _, tt := range []struct {
		name  string
		files []string
		want  string
	}{
		{"a Service and a Secret that are elsewhere", []string{ingress("edgelb", "/", tls)}, "Checked 1 object: 0 invalid."},
		{"a balancer with no node port yet", []string{service("name: a", "type: LoadBalancer, ports: [{port: 1}]")}, "Checked 1 object: 0 invalid."},
		{"a Service that lacks the port", []string{ingress("edgelb", "/", ""), service("name: app", "type: NodePort, ports: [{port: 1}]")},
			`! Ingress/default/web: InvalidBackendService: port http of Service "app" cannot be reached: the Service has no such port`},
		{"a bad path", []string{ingress("edgelb", "/(", "")}, `! Ingress/default/web: TranslationError: path "/(" is refused`},
		{"a path that backtracks", []string{ingress("edgelb", "/(a+b?)+/c$", "")}, `! Ingress/default/web: TranslationError: path "/(a+b?)+/c$" is refused`},
		{"another controller's", []string{ingress("nginx", "/(", "")}, "! Ingress/default/web is skipped"},
		{"another controller's, with its annotations", []string{annotated("nginx", "nginx.ingress.kubernetes.io/auth-type: basic")}, "! Ingress/default/web is skipped"},
		{"a canary that is elsewhere", []string{annotated("edgelb", "edgesync.dcos.io/split: 'app: {app: 9, next: 1}'")}, "Checked 1 object: 0 invalid."},
		{"a StatefulSet that is elsewhere", []string{service("name: a, annotations: {edgesync.dcos.io/per-pod-ports: '1: 8000'}", "selector: {a: b}, ports: [{port: 1}]")},
			"Checked 1 object: 0 invalid."},
		{"a Secret with no pair", []string{ingress("edgelb", "/", tls), "{apiVersion: v1, kind: Secret, metadata: {name: cert}}"},
			"! Ingress/default/web: SecretReflectionError"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			result, err := Validate(events.Settings{Cluster: "c", CompanionServices: true}, read(t, tt.files...), time.Now())
			if err != nil {
				t.Fatal(err)
			}
			var out strings.Builder
			if err := result.WriteVerdict(&out); err != nil || !strings.HasPrefix(out.String(), tt.want) {
				t.Errorf("got %q and error %v, want it to start with %q", out.String(), err, tt.want)
			}
			if invalid := strings.HasSuffix(tt.want, "refused") || strings.HasSuffix(tt.want, "Error"); invalid != (len(result.Invalid) > 0) {
				t.Errorf("the invalid objects are %v", result.Invalid)
			}
		})
	}
}
