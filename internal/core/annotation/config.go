// Package annotation parses and validates the annotations that configure an
// Ingress or a Service. It is pure.
package annotation

import (
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// Config is what an object's annotations state. A field that they leave out
// is zero, so that a default is never mistaken for a stated value.
type Config struct {
	// Pool is empty if edgesync is to choose.
	Pool     string
	Spec     model.PoolSpec
	Creation model.Creation
	Paused   bool

	// Ports maps a Service's port numbers to the pool's.
	Ports map[int]int
	// PodPorts maps them to the pool port of the pod with ordinal 0.
	PodPorts map[int]int

	// Paths says what an Ingress's ImplementationSpecific paths mean.
	Paths pattern.Style

	// ShareHosts are globs for the other namespaces that may use an Ingress's hosts.
	ShareHosts []string

	HTTPMode  HTTPMode
	HTTPPort  int
	HTTPSPort int
	// HTTPSIfLive says that HTTPSPort is stated although there is no spec.tls.
	HTTPSIfLive bool
	// OffloadedTLS says that the redirect is meant although there is no spec.tls,
	// since a proxy in front of the pool serves HTTPS.
	OffloadedTLS bool
	// BackendTLS says whether an Ingress's Services expect TLS.
	BackendTLS model.BackendTLS

	// Canary is set for a canary Ingress, valid or not. Of its other fields only
	// Paused and the guards count.
	Canary *Canary

	Splits  Splits
	Traffic feature.Settings
	// Restricted says that source ranges are asked for, validly or not.
	Restricted bool
	Sources    model.Sources
	// SourcesKey is set if Sources come from another controller's annotation.
	SourcesKey string
	// Guards are other controllers' keys that restrict access and cannot be
	// honoured. With any, Parse returns an error.
	Guards []string
	// Skipped lists other controllers' keys, and fields, that have no effect.
	Skipped []Skipped

	// Retain keeps the object's entries when it is deleted.
	Retain bool
	// Import names the unmanaged entries that the object takes over.
	Import model.Import

	// Warnings are about input that was understood but deserves a second look.
	Warnings []string
}

// HTTPMode says what an Ingress does with plain HTTP.
type HTTPMode int

// The HTTP modes.
const (
	HTTPEnabled HTTPMode = iota
	HTTPDisabled
	HTTPRedirect
)
