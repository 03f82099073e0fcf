// Package helm installs the chart that "helm create" makes into a sandbox
// cluster, with the real program.
package helm

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	// ChartName is the name under which the chart is created.
	ChartName = "app"
	// StockHost is the host in the chart's own values.
	StockHost = "chart-example.local"
)

// Chart is an unedited chart, and the cluster to which its releases go.
type Chart struct {
	program, dir, kubeconfig string
}

// Create has a Helm program make its chart in dir, which also becomes Helm's
// home folder.
func Create(ctx context.Context, program, dir, kubeconfig string) (*Chart, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	c := &Chart{program: program, dir: dir, kubeconfig: kubeconfig}
	if err := c.Run(ctx, "create", ChartName); err != nil {
		return nil, err
	}
	return c, nil
}

// Install makes a release. Each setting has the form KEY=VALUE of --set.
func (c *Chart) Install(ctx context.Context, namespace, release string, settings ...string) error {
	// Without --values, a setting inside a list would replace the whole list.
	args := []string{
		"install", release, "./" + ChartName, "--namespace", namespace, "--create-namespace",
		"--values", filepath.Join(ChartName, "values.yaml"),
	}
	for _, setting := range settings {
		args = append(args, "--set", setting)
	}
	return c.Run(ctx, args...)
}

// Run runs Helm in the folder that holds the chart.
func (c *Chart) Run(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, c.program, args...)
	cmd.Dir = c.dir
	// Inherited variables could name the user's own cluster, or a proxy.
	cmd.Env = []string{"HOME=" + c.dir, "KUBECONFIG=" + c.kubeconfig}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("run helm %q: %w\n%s", args, err, out)
	}
	return nil
}

// ObjectName returns the name of a release's Service and Ingress, provided that
// the release's name does not contain ChartName.
func ObjectName(release string) string { return release + "-" + ChartName }
