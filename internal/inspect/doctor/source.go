package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"

	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/source/manifest"
	"github.com/edgesync/edgesync/internal/text/display"
)

// cluster is an API server that has answered.
type cluster struct {
	*kube.Client
	release *version.Version
	apis    kube.APIs
}

var errFolder = errors.New("the source is a folder")

func (d *checker) reachCluster(ctx context.Context) (_ *cluster, err error) {
	if d.Manifests != "" {
		return nil, errFolder
	}
	c := new(cluster)
	if c.Client, err = d.Connect(); err != nil {
		return nil, err
	}
	if c.release, err = c.Version(ctx); err != nil {
		return nil, err
	}
	// Anyone may read the version, but discovery takes credentials.
	if c.apis, err = c.Discover(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// withoutCluster is the result of a check that needs one.
func withoutCluster(err error) []Result {
	if errors.Is(err, errFolder) {
		return skip(err.Error())
	}
	return skip("needs the API server")
}

// getJSON decodes the answer itself, since the client knows few API groups.
func getJSON(ctx context.Context, request *rest.Request, answer any) error {
	result := request.SetHeader("Accept", "application/json").SetHeader("Content-Type", "application/json").Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, answer)
}

// readFailed is the result of a check whose request to the API server has failed.
func readFailed(what string, err error) []Result {
	if apierrors.IsForbidden(err) {
		return skip("these credentials may not get " + what)
	}
	return fail(fmt.Sprintf("get %s: %v", what, err), "check the API server's health, and run again")
}

func (d *checker) source(context.Context) []Result {
	c, err := d.cluster()
	switch {
	case errors.Is(err, errFolder):
		return d.folder()
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return fail(fmt.Sprintf("the API server does not accept the credentials (%s)", apierrors.ReasonForError(err)),
			"put a valid token or client certificate into --kubeconfig")
	case err != nil:
		return fail(err.Error(), "check --kubeconfig, its server and CA, and that this machine reaches that server")
	case !c.release.AtLeast(version.MajorMinor(1, kube.OldestMinor)):
		return fail(fmt.Sprintf("Kubernetes %s is too old", c.release), fmt.Sprintf("upgrade the cluster to 1.%d or later", kube.OldestMinor))
	}
	return pass("Kubernetes %s, with Ingress in %s", c.release, c.apis.Ingress)
}

func (d *checker) folder() []Result {
	if _, err := os.ReadDir(d.Manifests); err != nil {
		return fail(err.Error(), "give --manifests a folder that this user can read")
	}
	objects, err := manifest.Read(d.Manifests)
	if err != nil {
		return fail(err.Error(), "mend the file; until then the daemon keeps its last objects")
	}
	return pass("folder %s has %s", d.Manifests, display.Count(len(objects), "object"))
}
