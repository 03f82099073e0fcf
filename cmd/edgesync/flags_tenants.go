package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/policy"
	"github.com/edgesync/edgesync/internal/text/textfile"
)

// namespaceFlags are the namespace filter.
type namespaceFlags struct{ only, excluded []string }

func (f *namespaceFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.only, "namespaces", nil, "`names` and globs, with commas, of the only namespaces whose objects are ours (default: all)")
	flags.StringSliceVar(&f.excluded, "exclude-namespaces", nil, "`names` and globs, with commas, of namespaces whose objects are not ours")
}

func (f *namespaceFlags) scope() (scope events.Scope, err error) {
	if scope.Namespaces, err = globs("--namespaces", f.only); err != nil {
		return scope, err
	}
	if scope.Excluded, err = globs("--exclude-namespaces", f.excluded); err != nil {
		return scope, err
	}
	wanted := scope.Namespaces
	if wanted == nil {
		wanted = []string{"*"}
	}
	if !slices.ContainsFunc(wanted, func(glob string) bool { return !model.MatchesAny(scope.Excluded, glob) }) {
		return scope, errors.New("--exclude-namespaces leaves no namespace; narrow it, or widen --namespaces")
	}
	return scope, nil
}

// globs returns a flag's list in order, so that replicas log the same settings.
func globs(flag string, list []string) (clean []string, err error) {
	for _, glob := range list {
		glob = strings.TrimSpace(glob)
		if !model.IsGlob(glob) {
			return nil, fmt.Errorf("%s cannot hold %q; write names with commas between them, and * for any run of characters", flag, glob)
		}
		clean = append(clean, glob)
	}
	slices.Sort(clean)
	return slices.Compact(clean), nil
}

// tenantFlags say whose objects are served, and what they may ask for.
type tenantFlags struct {
	namespaces namespaceFlags
	class      string
	policy     string
}

func (f *tenantFlags) register(flags *pflag.FlagSet) {
	f.namespaces.register(flags)
	flags.StringVar(&f.class, "ingress-class", model.DklbClass, "`class` of the Ingresses to serve; with any but "+model.DklbClass+", no Service is served")
	flags.StringVar(&f.policy, "policy", "", "YAML `file` with the tenant policy, or the policy itself as {rules: [...]} (default: anyone may do anything)")
}

func (f *tenantFlags) apply(s *events.Settings) (err error) {
	if s.Scope, err = f.namespaces.scope(); err != nil {
		return err
	}
	switch {
	case f.class == model.DklbClass || f.class == "":
	case len(validation.IsDNS1123Label(f.class)) > 0:
		return fmt.Errorf("--ingress-class %q must be 1 to 63 of a-z, 0-9 and -, such as edgelb-internal", f.class)
	default:
		s.Scope.IngressClass = f.class
	}
	if f.policy != "" {
		s.Policy, _, err = readPolicy(f.policy)
	}
	return err
}

// readPolicy takes the name of a file or, after a brace, the policy itself. It
// also returns the parsed YAML.
func readPolicy(value string) (p *events.Policy, root *yaml.Node, err error) {
	text := []byte(value)
	source := "--policy"
	if !strings.HasPrefix(value, "{") {
		source = "policy file " + value
		text, err = textfile.ReadFile(value, maxConfigSize)
	}
	if err == nil {
		root, err = readMapping(text)
	}
	if err == nil {
		p, err = policy.Parse(root)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", source, err)
	}
	return p, root, nil
}
