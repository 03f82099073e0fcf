package install

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/edgesync/edgesync/events"
)

const backendSuffix = "-default-backend"

// MaxName is the length of the longest [Identity.Name]. It leaves room for the
// longest suffix in a Service's name.
const MaxName = validation.DNS1035LabelMaxLength - len(backendSuffix)

// AddCredential mounts a key of the installation's Secret, and sets a variable
// to the file's path.
func (in *Installation) AddCredential(variable, key string) {
	in.credentials = append(in.credentials, credential{Variable: variable, Secret: in.Name, Key: key})
}

// AddWebhook serves the webhook on a port. It mounts the webhook's TLS Secret,
// and sets two variables to the paths of its files.
func (in *Installation) AddWebhook(port int32, certVariable, keyVariable string) {
	in.Webhook = &Webhook{Port: port}
	in.credentials = append(in.credentials,
		credential{Variable: certVariable, Secret: in.webhookName(), Key: corev1.TLSCertKey},
		credential{Variable: keyVariable, Secret: in.webhookName(), Key: corev1.TLSPrivateKeyKey})
}

// AddDefaultBackend adds a Service for unmatched requests, which leads to the
// pods' port target. It returns the Service as NAMESPACE/NAME:PORT.
func (in *Installation) AddDefaultBackend(target int32) string {
	in.AddNamedDefaultBackend(target, in.Name+backendSuffix, events.PortRef{})
	return fmt.Sprintf("%s/%s:%d", in.Namespace, in.defaultBackend.Service, in.defaultBackend.Port.Port)
}

// AddNamedDefaultBackend is [Installation.AddDefaultBackend] with the Service's
// name and port chosen by the caller.
func (in *Installation) AddNamedDefaultBackend(target int32, service string, port events.PortRef) {
	in.defaultBackend = &defaultBackend{
		Service: service,
		Port:    corev1.ServicePort{Name: cmp.Or(port.Name, "http"), Port: int32(cmp.Or(port.Number, 80))},
		Target:  target,
	}
}

// CanCreateService reports whether a Service is in the installation's namespace,
// and has a name that the installation does not use itself.
func (in *Installation) CanCreateService(service events.Ref) bool {
	return service.Namespace == in.Namespace && service.Name != in.Name && service.Name != in.webhookName()
}
