package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/edgesync/edgesync/internal/archive"
	"github.com/edgesync/edgesync/internal/install"
	"github.com/edgesync/edgesync/internal/serve/admission"
	"github.com/edgesync/edgesync/internal/source/rights"
)

// notForPods are the flags that a pod gets in another way, or has no use for.
var notForPods = []string{
	"config", "kubeconfig", "manifests", "data-dir", "pod-name", "pod-namespace",
	"feature-gates", "admission-listen", "admission-tls-cert-file", "admission-tls-private-key-file",
	"admission-tls-ca-bundle", "admission-failure-policy",
}

// podSettings has the values of run's flags in a pod, and the flag that uses
// each port.
type podSettings struct {
	values map[string]string
	ports  map[int32]string
}

// fitToPod turns run's flags, which may have been written for a master, into
// the settings of a pod.
func (f *manifestsFlags) fitToPod() (rights.Features, error) {
	// First, because checking the flags also completes some of their values.
	pod := podSettings{values: map[string]string{}, ports: map[int32]string{}}
	if err := f.copySettings(&pod); err != nil {
		return rights.Features{}, err
	}
	features, err := f.features()
	if err != nil {
		return features, err
	}
	features.Registration = false // it is among the manifests
	if features.Lease.Name == "" && !features.DryRun {
		if f.all.Changed("replicas") && f.in.Replicas > 1 {
			return features, fmt.Errorf("--replicas is %d with --leader-elect=false, so all would write; leave out one of the two", f.in.Replicas)
		}
		f.in.Replicas = 1
	}

	for _, step := range []func(*podSettings) error{f.addListeners, f.addDefaultBackend, f.addWebhook} {
		if err := step(&pod); err != nil {
			return features, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pod.values)) {
		f.in.Settings = append(f.in.Settings, install.Setting{Variable: variableFor(name), Value: pod.values[name]})
	}
	return features, f.addS3(pod.values["archive"])
}

// addS3 lets the pods reach an archive in S3: the server is the one that this
// command's variables name, and the keys come from the installation's Secret.
func (f *manifestsFlags) addS3(location string) error {
	variables, err := archive.S3Variables(location)
	if err != nil {
		return fmt.Errorf("--archive: %w", err)
	}
	if variables == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		f.in.Settings = append(f.in.Settings, install.Setting{Variable: name, Value: variables[name]})
	}
	f.in.AddCredential(archive.S3CredentialsVariable, "aws-credentials")
	return nil
}

// copySettings takes each flag that is set. A file or a token becomes a key of
// the installation's Secret.
func (f *manifestsFlags) copySettings(pod *podSettings) (err error) {
	if !isPlainURL(f.run.dcos.dcosURL) {
		return errors.New("--dcos-url must be http[s]://HOST[:PORT], with no user, password or query")
	}
	f.settings.VisitAll(func(flag *pflag.Flag) {
		name := flag.Name
		value := flag.Value.String()
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			value = strings.Join(list.GetSlice(), ",")
		}
		valueName, _ := pflag.UnquoteUsage(flag)
		switch {
		case slices.Contains(notForPods, name) || err != nil:
		case name == bearerTokenFlag:
			if value != "" && f.run.dcos.bearerTokenFile == "" {
				f.in.AddCredential(variableFor(name+"-file"), name+"-file")
			}
		case name == "policy" && value != "":
			pod.values[name], err = inlinePolicy(value)
		case valueName == "file":
			inVariable := name == "service-account-file" && f.run.dcos.account() != nil
			if value != "" || inVariable {
				f.in.AddCredential(variableFor(name), name)
			}
		case !flag.Changed:
		case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
			err = fmt.Errorf("--%s is not text in UTF-8, so a manifest cannot hold it", name)
		default:
			pod.values[name] = value
		}
	})
	return err
}

// inlinePolicy returns the policy itself, which is no secret, so that a change to
// it restarts the pods.
func inlinePolicy(value string) (string, error) {
	_, root, err := readPolicy(value)
	if err != nil || strings.HasPrefix(value, "{") {
		return value, err
	}
	return oneLine(root), nil
}

// isPlainURL reports whether a URL has a host, and no part that could carry a
// credential into the manifests.
func isPlainURL(text string) bool {
	u, err := url.Parse(strings.TrimSpace(text))
	return err == nil && u.Host != "" && u.User == nil && u.RawQuery == "" && u.Fragment == ""
}

// reserve returns the port of an address, if it is unprivileged and unused.
func (pod *podSettings) reserve(flag, address string) (int32, error) {
	_, text, _ := net.SplitHostPort(address)
	number, err := strconv.ParseUint(text, 10, 16)
	port := int32(number)
	switch {
	case err != nil || port < 1024:
		return 0, fmt.Errorf("--%s is %q; in a pod it needs a port from 1024 to 65535", flag, address)
	case pod.ports[port] != "":
		return 0, fmt.Errorf("--%s and --%s both have port %d; change one", pod.ports[port], flag, port)
	}
	pod.ports[port] = flag
	return port, nil
}

// expose reserves a listener's port, and makes it listen on all addresses.
func (pod *podSettings) expose(flag, address string) (int32, error) {
	port, err := pod.reserve(flag, address)
	pod.values[flag] = fmt.Sprintf(":%d", port)
	return port, err
}

func (f *manifestsFlags) addListeners(pod *podSettings) (err error) {
	// The page and the profiles are sensitive, so these two are not exposed.
	for _, flag := range []string{"listen", "pprof-listen"} {
		address := f.settings.Lookup(flag).Value.String()
		if address == "" {
			continue
		}
		if _, err := pod.reserve(flag, address); err != nil {
			return err
		}
		host, _, _ := net.SplitHostPort(address)
		ip, _ := netip.ParseAddr(host)
		existsInPod := host == "" || host == "localhost" || ip.IsLoopback() || ip.IsUnspecified()
		if !existsInPod {
			return fmt.Errorf("--%s is %q, and a pod has no such address; leave the host out, or write 127.0.0.1", flag, address)
		}
	}
	f.in.MetricsPort, err = pod.expose("metrics-listen", cmp.Or(f.run.dklb.metricsListen, ":10250"))
	return err
}

func (f *manifestsFlags) addDefaultBackend(pod *podSettings) error {
	if !f.backend {
		pod.values["default-backend-listen"] = ""
		return nil
	}
	target, err := pod.expose("default-backend-listen", cmp.Or(f.run.dklb.defaultBackendListen, ":8080"))
	if err != nil {
		return err
	}
	// The flag's default is dklb's own Service, which is replaced only on request.
	if !f.settings.Changed("default-backend") {
		pod.values["default-backend"] = f.in.AddDefaultBackend(target)
		return nil
	}
	named := f.run.options.Settings.DefaultBackend
	if !f.in.CanCreateService(named.Service) {
		return fmt.Errorf("--default-backend %q cannot name the Service of --default-backend-service; leave it out, or name a Service of its own in %s",
			f.run.cluster.defaultBackend, f.in.Namespace)
	}
	f.in.AddNamedDefaultBackend(target, named.Service.Name, named.Port)
	return nil
}

func (f *manifestsFlags) addWebhook(pod *podSettings) error {
	dklb := &f.run.dklb
	gates, _ := parseGates(dklb.featureGates) // features has checked them
	on := gates.serve && dklb.admissionListen != ""
	wanted := f.webhook || dklb.certFile != ""
	switch {
	case f.webhook && !on:
		return errors.New("--webhook is set, but --feature-gates or --admission-listen switches it off; leave out one of them")
	case !on || !wanted:
		return nil
	}
	port, err := pod.expose("admission-listen", dklb.admissionListen)
	if err != nil {
		return err
	}
	f.in.AddWebhook(port, variableFor("admission-tls-cert-file"), variableFor("admission-tls-private-key-file"))
	pod.values["feature-gates"] = registerGate + "=false"
	if !gates.register || f.run.options.DryRun {
		return nil
	}

	bundle, err := dklb.certificates()
	if err != nil {
		return fmt.Errorf("the webhook needs --admission-tls-ca-bundle, the base64 of its CA's PEM, and %w; "+
			"to register it in another way, set --feature-gates %s=false", err, registerGate)
	}
	f.in.Webhook.Registration = &admission.Registration{CABundle: bundle, FailClosed: strings.EqualFold(strings.TrimSpace(dklb.failurePolicy), "fail")}
	return nil
}
