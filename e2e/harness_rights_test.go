package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/edgesync/edgesync/internal/sandbox/cluster"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

// anyName stands for the user and the roles, until their text gives them a name.
const anyName = "any-name"

var (
	// printedRights holds the RBAC that is printed for some flags.
	printedRights sync.Map
	// kubeconfigs holds that of each identityKey.
	kubeconfigs sync.Map
)

type identityKey struct {
	cluster *cluster.Cluster
	rbac    string
}

// grant is one verb of a role's rule.
type grant struct{ verb, group, resource, namespace, name string }

func grantsIn(manifest string) (grants []grant) {
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		var role rbacv1.Role
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			panic(err)
		}
		for _, rule := range role.Rules {
			for _, verb := range rule.Verbs {
				grants = append(grants, grant{verb, rule.APIGroups[0], rule.Resources[0], role.Namespace, strings.Join(rule.ResourceNames, ",")})
			}
		}
	}
	return grants
}

// rbacFor returns what "manifests --rbac-only" prints for a daemon with these
// flags. Flags that it refuses, as the daemon will, get the rights of none.
func (e *env) rbacFor(flags ...string) string {
	e.t.Helper()
	args := []string{"manifests", "--rbac-only", "--name", anyName, "--user", anyName, "--edgelb-host=127.0.0.1:1", "--dcos-url=http://127.0.0.1:1"}
	if e.DCOS != nil {
		args = append(args, "--service-account-file=account.json")
	}
	args = append(args, flags...)
	key := strings.Join(args, "\x00")
	if text, ok := printedRights.Load(key); ok {
		return text.(string)
	}
	var out world.Output
	e.must(func(ctx context.Context) (err error) {
		if out, err = e.Command(ctx, args...); err == nil && out.Code != 0 && len(flags) == 0 {
			return fmt.Errorf("print the RBAC: %s", out.Stderr)
		}
		return err
	})
	if out.Code != 0 {
		return e.rbacFor()
	}
	printedRights.Store(key, out.Stdout)
	return out.Stdout
}

// identityFor returns the kubeconfig of a user with just the RBAC printed for
// these flags. A cluster has one such user for each set of rights.
func (e *env) identityFor(flags ...string) string {
	e.t.Helper()
	key := identityKey{e.Cluster, e.rbacFor(flags...)}
	e.granted = append(e.granted, grantsIn(key.rbac)...)
	if path, ok := kubeconfigs.Load(key); ok {
		return path.(string)
	}
	user := fmt.Sprintf("edgesync-%.6x", sha256.Sum256([]byte(key.rbac)))
	e.applyRights(user, strings.ReplaceAll(key.rbac, anyName, user))
	path := orFatal(e.Cluster.UserKubeconfig(user))(e.t)
	kubeconfigs.Store(key, path)
	return path
}

// applyRights returns once the server has taken in each role and its binding.
func (e *env) applyRights(user, manifest string) {
	e.t.Helper()
	e.apply(rawManifest(manifest))
	for _, g := range slices.CompactFunc(grantsIn(manifest), func(a, b grant) bool { return a.namespace == b.namespace }) {
		e.eventually("the rights of "+user+" to count", func(ctx context.Context) error {
			review, err := e.Cluster.Client().AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
				Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{
					Verb: g.verb, Group: g.group, Resource: g.resource, Namespace: g.namespace, Name: g.name,
				}},
			}, metav1.CreateOptions{})
			if err == nil && !review.Status.Allowed {
				return fmt.Errorf("%v is not allowed", g)
			}
			return err
		})
	}
}

// withRights adds a kubeconfig to a daemon's flags, unless they name a source.
func (e *env) withRights(flags []string) []string {
	e.t.Helper()
	namesSource := func(flag string) bool {
		return strings.HasPrefix(flag, "--kubeconfig") || strings.HasPrefix(flag, "--manifests")
	}
	if e.Cluster == nil || slices.ContainsFunc(flags, namesSource) {
		return flags
	}
	return append(slices.Clip(flags), "--kubeconfig", e.identityFor(flags...))
}

// rbacRefusal matches RBAC's words inside a line of JSON.
var rbacRefusal = regexp.MustCompile(`cannot (\w+) resource \\+"([\w/]+)\\+" in API group \\+"([\w.]*)\\+"`)

// forbidden returns the lines in which RBAC has refused a daemon something.
func (e *env) forbidden(d *world.Daemon) (lines []string) {
	for line := range strings.Lines(d.Logs()) {
		m := rbacRefusal.FindStringSubmatch(line)
		// An API server that restarts refuses everyone until it has read the roles.
		if m != nil && (!e.setup.ownCluster || !slices.ContainsFunc(e.granted, func(g grant) bool {
			return g.verb == m[1] && g.resource == m[2] && g.group == m[3]
		})) {
			lines = append(lines, line)
		}
	}
	return lines
}

func (e *env) checkRights(d *world.Daemon) {
	if lines := e.forbidden(d); len(lines) > 0 && !e.setup.allowForbidden {
		e.t.Errorf("RBAC refused the daemon %d requests, first:\n%s", len(lines), lines[0])
	}
}
