package cluster_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/edgesync/edgesync/internal/sandbox/cluster"
	"github.com/edgesync/edgesync/internal/sandbox/cluster/clustertest"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
)

// TestCluster shares one cluster a version among its steps, because a start
// costs seconds. Each step works in a namespace of its own.
func TestCluster(t *testing.T) {
	steps := []struct {
		name string
		run  func(*testing.T, *cluster.Cluster)
	}{
		{"runs the version asked for", testVersion},
		{"node ports are followed across a restart", testNodePorts},
		{"a user has only the rights bound to it", testUserRights},
		{"an exported Service is created and replaced", testApplyService},
		{"an Ingress of any API version is served", testApplyIngress},
		{"a refusal names its object", testApplyErrors},
		{"Delete can be repeated and undone", testDelete},
		{"a restore takes objects and versions back", testRestore},
		{"Stop leaves nothing behind", testStop},
	}
	for _, version := range tools.KubernetesVersions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			c := clustertest.Start(t, cluster.Options{Version: version, NodePortRange: "31000-31099"})
			if c.Version() != version {
				t.Fatalf("got version %s", c.Version())
			}
			for _, step := range steps {
				t.Run(step.name, func(t *testing.T) { step.run(t, c) })
			}
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func clientFor(t *testing.T, kubeconfig string) *cluster.Client {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	check(t, err)
	client, err := cluster.NewClient(config)
	check(t, err)
	return client
}

func testVersion(t *testing.T, c *cluster.Cluster) {
	info, err := clientFor(t, c.Kubeconfig()).Discovery().ServerVersion()
	check(t, err)
	if !strings.HasPrefix(info.GitVersion, "v"+c.Version()+".") {
		t.Errorf("server reports %s, want %s", info.GitVersion, c.Version())
	}
}

func testUserRights(t *testing.T, c *cluster.Cluster) {
	kubeconfig, err := c.UserKubeconfig("system:serviceaccount:rights:reader")
	check(t, err)
	services := clientFor(t, kubeconfig).CoreV1().Services("rights")
	if _, err := services.List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Fatalf("list without a role: got %v, want Forbidden", err)
	}
	check(t, c.Apply(t.Context(), `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [services], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: rights}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}
subjects: [{kind: ServiceAccount, name: reader, namespace: rights}]
`))
	eventually(t, "the role takes effect", func() bool {
		_, err := services.List(t.Context(), metav1.ListOptions{})
		return err == nil
	})
}

func testStop(t *testing.T, c *cluster.Cluster) {
	c.Stop()
	if listening(strings.TrimPrefix(c.RESTConfig().Host, "https://")) {
		t.Error("the API server still listens")
	}
	if _, err := os.Stat(filepath.Dir(c.Kubeconfig())); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("temporary folder: got %v, want it gone", err)
	}
	if err := c.StartAPIServer(t.Context()); err == nil || !strings.Contains(err.Error(), "is stopped") {
		t.Errorf("start after Stop: got %v", err)
	}
}

func listening(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func TestStartReportsAMissingProgram(t *testing.T) {
	if _, err := cluster.Start(t.Context(), cluster.Options{Version: "1.0"}); !errors.Is(err, tools.ErrMissing) {
		t.Errorf("got %v, want ErrMissing", err)
	}
}

func TestStartQuotesAServerThatEnds(t *testing.T) {
	toolstest.RequireCluster(t, "")
	c, err := cluster.Start(t.Context(), cluster.Options{NodePortRange: "many"})
	if err == nil {
		c.Stop()
	}
	if err == nil || !strings.Contains(err.Error(), `invalid argument "many"`) {
		t.Errorf("got %v, want the server's complaint", err)
	}
}

const patience = time.Minute

// eventually polls for a change in another process that sends no word of it.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	poll := func(context.Context) (bool, error) { return done(), nil }
	if err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, patience, true, poll); err != nil {
		t.Fatalf("wait until %s: %v", what, err)
	}
}
