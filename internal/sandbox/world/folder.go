package world

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/edgesync/edgesync/internal/source/manifest"
)

const (
	scanInterval = 100 * time.Millisecond
	// Allocation starts high, clear of the numbers that people pick by hand.
	firstNodePort = 32000
)

// folder keeps objects as files, and tells which node ports they have.
type folder struct {
	dir    string
	report func(map[int]string)

	mu    sync.Mutex
	files map[string]scanned
	ports map[int]string
	// allocated holds the node port given to each label. None is given twice.
	allocated map[string]int
	next      int
}

// scanned is a file as last seen, with the node ports of its last good version.
type scanned struct {
	info  fs.FileInfo
	ports map[int]string
}

func newFolder(dir string, report func(map[int]string)) (*folder, error) {
	return &folder{dir: dir, report: report, allocated: map[string]int{}, next: firstNodePort}, os.Mkdir(dir, 0o700)
}

func fileName(kind, namespace, name string) string {
	const longest = 150 // of a name, so that the whole fits a file system's 255
	return fmt.Sprintf("%s.%s.%.*s.yaml", strings.ToLower(kind), cmp.Or(namespace, "default"), longest, name)
}

func (f *folder) path(obj *unstructured.Unstructured) string {
	return filepath.Join(f.dir, fileName(obj.GetKind(), obj.GetNamespace(), obj.GetName()))
}

func (f *folder) apply(text string) error {
	return f.forEachObject("apply", text, func(obj *unstructured.Unstructured) error {
		if obj.GetKind() == "Service" {
			if err := f.allocate(obj); err != nil {
				return err
			}
		}
		content, err := yaml.Marshal(obj.Object)
		if err != nil {
			return err
		}
		// Readers skip a hidden name, so they never see half a file.
		hidden := filepath.Join(f.dir, ".next")
		if err := os.WriteFile(hidden, content, 0o600); err != nil {
			return err
		}
		return os.Rename(hidden, f.path(obj))
	})
}

func (f *folder) delete(text string) error {
	return f.forEachObject("delete", text, func(obj *unstructured.Unstructured) error {
		if err := os.Remove(f.path(obj)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// forEachObject does nothing at all with a manifest that does not parse.
func (f *folder) forEachObject(verb, text string, do func(*unstructured.Unstructured) error) error {
	var objects []*unstructured.Unstructured
	for decoder := kubeyaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096); ; {
		var document runtime.RawExtension
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && len(document.Raw) > 0 {
			objects = append(objects, new(unstructured.Unstructured))
			err = objects[len(objects)-1].UnmarshalJSON(document.Raw)
		}
		if err != nil {
			return fmt.Errorf("%s manifest: %w", verb, err)
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.scan()
	for _, obj := range objects {
		if err := do(obj); err != nil {
			return fmt.Errorf("%s %s %s: %w", verb, obj.GetKind(), obj.GetName(), err)
		}
	}
	return nil
}

func (f *folder) allocate(obj *unstructured.Unstructured) (err error) {
	var service corev1.Service
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &service); err != nil {
		return err
	}
	spec := &service.Spec
	if wanted := spec.AllocateLoadBalancerNodePorts; wanted != nil && !*wanted ||
		spec.Type != corev1.ServiceTypeNodePort && spec.Type != corev1.ServiceTypeLoadBalancer {
		return nil
	}
	for i, port := range spec.Ports {
		if port.NodePort != 0 {
			continue
		}
		spec.Ports[i].NodePort = f.nodePort(Label(cmp.Or(service.Namespace, "default"), service.Name, int(port.Port)))
	}
	if spec.Type == corev1.ServiceTypeLoadBalancer && spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal && spec.HealthCheckNodePort == 0 {
		spec.HealthCheckNodePort = f.nodePort(healthLabel(cmp.Or(service.Namespace, "default"), service.Name))
	}
	obj.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&service)
	return err
}

func (f *folder) nodePort(label string) int32 {
	for f.allocated[label] == 0 {
		if f.ports[f.next] == "" {
			f.allocated[label] = f.next
		}
		f.next++
	}
	return int32(f.allocated[label])
}

func healthLabel(namespace, service string) string { return namespace + "/" + service + ":health" }

// Label returns what the echo server behind a Service's port calls itself.
func Label(namespace, service string, port int) string {
	return fmt.Sprintf("%s/%s:%d", namespace, service, port)
}

func (f *folder) follow(ctx context.Context) {
	tick := time.NewTicker(scanInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		f.mu.Lock()
		f.scan()
		f.mu.Unlock()
	}
}

// scan reports the node ports if they have changed. Those of a file or folder
// that cannot be read stay, as pods outlive a broken manifest.
func (f *folder) scan() {
	found, err := manifest.Find(f.dir)
	if err != nil {
		return
	}
	files := map[string]scanned{}
	ports := map[int]string{}
	for _, file := range found {
		s := f.files[file.Name]
		if file.Err == nil && !unchanged(s.info, file.Info) {
			s.info = file.Info
			if definitions, fault := file.Load(); fault == nil {
				s.ports = nodePortsOf(definitions)
			}
		}
		files[file.Name] = s
		maps.Copy(ports, s.ports)
	}
	f.files = files
	if !maps.Equal(ports, f.ports) {
		f.ports = ports
		f.report(maps.Clone(ports))
	}
}

func unchanged(was, is fs.FileInfo) bool {
	return was != nil && os.SameFile(was, is) && was.Size() == is.Size() && was.ModTime().Equal(is.ModTime())
}

func nodePortsOf(definitions []manifest.Definition) map[int]string {
	ports := map[int]string{}
	for _, d := range definitions {
		if d.Object.Service == nil {
			continue
		}
		if port := d.Object.Service.HealthCheckNodePort; port != 0 {
			ports[port] = healthLabel(d.Object.Namespace, d.Object.Name)
		}
		for _, port := range d.Object.Service.Ports {
			if port.NodePort != 0 && port.Protocol == string(corev1.ProtocolTCP) {
				ports[port.NodePort] = Label(d.Object.Namespace, d.Object.Name, port.Port)
			}
		}
	}
	return ports
}
