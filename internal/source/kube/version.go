package kube

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"
)

// OldestMinor is the oldest release of Kubernetes 1 that edgesync runs on.
const OldestMinor = 15

// Version returns the API server's release.
func (c *Client) Version(ctx context.Context) (*version.Version, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := c.rest.Get().AbsPath("/version").SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return nil, explain("get /version", err)
	}
	var info struct{ GitVersion string }
	_ = json.Unmarshal(body, &info) // what cannot be read has no version
	release, err := version.ParseGeneric(info.GitVersion)
	if err != nil {
		return nil, fmt.Errorf("get /version: %w", errNotKubernetes)
	}
	return release, nil
}
