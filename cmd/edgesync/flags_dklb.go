package main

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/edgesync/edgesync/internal/daemon"
	"github.com/edgesync/edgesync/internal/serve/admission"
	"github.com/edgesync/edgesync/internal/source/keypair"
)

// dklbFlags are for running in the place of dklb's Deployment.
type dklbFlags struct {
	podName, podNamespace               string
	metricsListen, defaultBackendListen string
	probeBackends                       bool

	featureGates, admissionListen string
	certFile, keyFile, caBundle   string
	failurePolicy                 string
}

const (
	registerGate = "RegisterAdmissionWebhook"
	serveGate    = "ServeAdmissionWebhook"
	// listenOutsidePod is the webhook's address on a master, where 8443 is Marathon's.
	listenOutsidePod = ":9748"
)

func (f *dklbFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.podName, "pod-name", "", "`name` of this process in Events (default: the host name)")
	flags.StringVar(&f.podNamespace, "pod-namespace", "", "`namespace` of the pod that edgesync runs in")
	flags.StringVar(&f.metricsListen, "metrics-listen", "", "second `address` for metrics and health (default :10250 in a pod, else none)")
	flags.StringVar(&f.defaultBackendListen, "default-backend-listen", "", "`address` that answers every request with 503 (default :8080 in a pod, else none)")
	flags.BoolVar(&f.probeBackends, "probe-backend-tls", false, "try a handshake with each Ingress's Services, as dklb does, and use TLS where it is answered")

	flags.StringVar(&f.featureGates, "feature-gates", "", "`list` such as "+registerGate+"=false,"+serveGate+"=true; both are on unless set")
	flags.StringVar(&f.admissionListen, "admission-listen", ":8443", "`address` of the admission webhook, by default "+listenOutsidePod+" outside a pod; empty for none")
	flags.StringVar(&f.certFile, "admission-tls-cert-file", "", "`file` with the admission webhook's certificate; without it the webhook is off")
	flags.StringVar(&f.keyFile, "admission-tls-private-key-file", "", "`file` with the admission webhook's key")
	flags.StringVar(&f.caBundle, "admission-tls-ca-bundle", "", "`base64` of the CA certificates with which the admission webhook is registered")
	flags.StringVar(&f.failurePolicy, "admission-failure-policy", "ignore", "`policy` of the API server while the webhook is down: ignore or fail")
}

func (f *dklbFlags) apply(flags *pflag.FlagSet, o *daemon.Options, log zerolog.Logger) (err error) {
	o.Identity = cmp.Or(f.podName, o.Identity)
	o.Settings.ProbeBackends = f.probeBackends
	o.MetricsListen, o.DefaultBackendListen = f.metricsListen, f.defaultBackendListen
	// dklb's ports are the default only in a pod. On a master they are taken,
	// and no traffic would reach them.
	inPod := o.Kubeconfig == "" && o.Manifests == "" && !o.RecordOnly
	if inPod {
		if !flags.Changed("metrics-listen") {
			o.MetricsListen = ":10250"
		}
		if !flags.Changed("default-backend-listen") {
			o.DefaultBackendListen = ":8080"
		}
	}
	o.Admission, err = f.admission(log)
	if r := o.Admission.Registration; r != nil {
		r.Outside = !inPod
	}
	o.ListenIsDefault = !flags.Changed("listen")
	o.Admission.ListenIsDefault = !flags.Changed("admission-listen")
	if !inPod && o.Admission.ListenIsDefault && o.Admission.Listen != "" {
		o.Admission.Listen = listenOutsidePod
	}
	return err
}

func (f *dklbFlags) admission(log zerolog.Logger) (a daemon.Admission, err error) {
	gates, err := parseGates(f.featureGates)
	if err != nil {
		log.Warn().Err(err).Msg("--feature-gates is ignored, and both gates stay on")
	}
	policy := strings.ToLower(strings.TrimSpace(f.failurePolicy))
	switch {
	case policy != "ignore" && policy != "fail":
		return a, fmt.Errorf("--admission-failure-policy is %q; write ignore or fail", f.failurePolicy)
	case f.certFile == "" && f.keyFile == "":
		return a, nil
	}

	if gates.serve && f.admissionListen != "" {
		if f.certFile == "" || f.keyFile == "" {
			return a, errors.New("--admission-tls-cert-file and --admission-tls-private-key-file go together; set both, or neither")
		}
		if a.TLS, err = admission.TLSConfig(f.certFile, f.keyFile, log); err != nil {
			return a, fmt.Errorf("%w; check --admission-tls-cert-file and --admission-tls-private-key-file", err)
		}
		a.Listen = f.admissionListen
	}
	if gates.register && f.admissionListen != "" {
		if bundle, err := f.certificates(); err == nil {
			a.Registration = &admission.Registration{CABundle: bundle, FailClosed: policy == "fail"}
		} else {
			log.Warn().Err(err).Msg("the admission webhook is not registered: --admission-tls-ca-bundle must be the base64 of PEM certificates; " +
				"set it, or set --feature-gates " + registerGate + "=false")
		}
	}
	return a, nil
}

// certificates decodes --admission-tls-ca-bundle.
func (f *dklbFlags) certificates() ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(f.caBundle), ""))
	if err != nil {
		return nil, errors.New("its value is not base64")
	}
	return keypair.Certificates("its value", data)
}

type featureGates struct{ register, serve bool }

// parseGates reads --feature-gates. With an error, both gates are on.
func parseGates(list string) (featureGates, error) {
	on := featureGates{true, true}
	gates := on
	for entry := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		name, text, _ := strings.Cut(entry, "=")
		value, err := strconv.ParseBool(strings.TrimSpace(text))
		name = strings.TrimSpace(name)
		switch {
		case err != nil:
			return on, fmt.Errorf("%q is not NAME=true or NAME=false", entry)
		case strings.EqualFold(name, registerGate):
			gates.register = value
		case strings.EqualFold(name, serveGate):
			gates.serve = value
		default:
			return on, fmt.Errorf("there is no gate %q; write %s or %s", name, registerGate, serveGate)
		}
	}
	return gates, nil
}
