package model_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

func TestNamesTellTheirOwner(t *testing.T) {
	names := model.NamesOf("dev/k8s.1")
	for name, want := range map[string]struct{ frontend, backend string }{
		"dev.k8s.1:ns:db:5432":          {"Service/ns/db", "Service/ns/db"},
		"dev.k8s.1:ns:a.b:http":         {"Ingress/ns/a.b", ""},
		"dev.k8s.1:ns:a:https-8443":     {"Ingress/ns/a", ""},
		"dev.k8s.1:ns:a":                {"Ingress/ns/a", ""},
		"dev.k8s.1:ns:a:web:http":       {"", "Ingress/ns/a"},
		"dev.k8s.1:ns:a:admin":          {},
		"dev.k8s.1:ns:a:web:80:copy":    {},
		"dev.k8s.10:ns:db:5432":         {},
		"frontend_0.0.0.0_80":           {},
		"other.dev.k8s.1:ns:a:web:http": {},
	} {
		var frontend, backend string
		if owner, ours := names.FrontendOwner(name); ours {
			frontend = owner.String()
		}
		if owner, _, ours := names.BackendOwner(name); ours {
			backend = owner.String()
		}
		if frontend != want.frontend || backend != want.backend {
			t.Errorf("%s is the frontend of %q and the backend of %q, want %+v", name, frontend, backend, want)
		}
	}
}

func TestGeneratedPoolNamesHaveDklbsShapeAndNeverChange(t *testing.T) {
	owner := events.Ref{Kind: events.KindIngress, Namespace: "shop", Name: "front"}
	s := events.Settings{Cluster: "/dev/kubernetes01", PoolGroup: "dcos-edgelb/pools"}
	// Another name would move every object that names no pool.
	if got := model.GeneratePoolName(s, owner, false); got != "dev--kubernetes01--opcxd" {
		t.Errorf("the name is %q", got)
	}

	valid := regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,43}[a-z0-9])?$`)
	for _, s.Cluster = range []string{"k", "Prod_1.eu/k8s", strings.Repeat("long/", 20) + "k"} {
		for _, cloud := range []bool{false, true} {
			name := model.GeneratePoolName(s, owner, cloud)
			if !valid.MatchString(name) || !model.IsGeneratedPoolName(s, name) || strings.HasPrefix(name, "cloud--") != cloud {
				t.Errorf("cluster %q, cloud %t: the name is %q", s.Cluster, cloud, name)
			}
		}
	}
}
