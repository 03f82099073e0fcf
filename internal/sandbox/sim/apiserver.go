package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/edgesync/edgesync/internal/sandbox/checker"
)

var (
	scheme = runtime.NewScheme()
	codec  = protobuf.NewSerializer(scheme, scheme)
	// kinds has the resources that the model serves.
	kinds = map[string]schema.GroupVersionKind{
		"ingresses":      networkingv1.SchemeGroupVersion.WithKind("Ingress"),
		"ingressclasses": networkingv1.SchemeGroupVersion.WithKind("IngressClass"),
		"services":       corev1.SchemeGroupVersion.WithKind("Service"),
		"secrets":        corev1.SchemeGroupVersion.WithKind("Secret"),
		"configmaps":     corev1.SchemeGroupVersion.WithKind("ConfigMap"),
		"endpoints":      corev1.SchemeGroupVersion.WithKind("Endpoints"),
		"namespaces":     corev1.SchemeGroupVersion.WithKind("Namespace"),
		"events":         corev1.SchemeGroupVersion.WithKind("Event"),
		"statefulsets":   appsv1.SchemeGroupVersion.WithKind("StatefulSet"),
		"leases":         coordinationv1.SchemeGroupVersion.WithKind("Lease"),
	}
)

func init() {
	utilruntime.Must(appsv1.AddToScheme(scheme))
	utilruntime.Must(corev1.AddToScheme(scheme))
	utilruntime.Must(networkingv1.AddToScheme(scheme))
	utilruntime.Must(coordinationv1.AddToScheme(scheme))
}

// object is a Kubernetes object. One that is stored is never changed.
type object interface {
	runtime.Object
	metav1.Object
}

type change struct {
	version int
	kind    string
	how     watch.EventType
	object  object
}

// etcd is all that a restore puts back.
type etcd struct {
	version int
	objects map[checker.Ref]object
}

// apiServer is a model of a Kubernetes API server, with just what edgesync uses.
// It validates nothing, as old releases hardly do.
type apiServer struct {
	judge *checker.Cluster

	mu sync.Mutex
	etcd
	// changes are those after the version forgotten.
	changes   []change
	forgotten int
	uids      int
	streams   map[*stream]bool
	// backup is an earlier state, to restore.
	backup etcd
}

func newAPIServer(judge *checker.Cluster) *apiServer {
	a := &apiServer{judge: judge, etcd: etcd{objects: map[checker.Ref]object{}}, streams: map[*stream]bool{}}
	a.put(checker.Ref{Kind: "Namespace", Name: "kube-system"}, new(corev1.Namespace))
	return a
}

func (a *apiServer) lock() (unlock func()) {
	a.mu.Lock()
	return a.mu.Unlock
}

// put stores an object, or ends a deletion that no finalizer holds up any more.
func (a *apiServer) put(ref checker.Ref, o object) {
	how := watch.Modified
	switch {
	case a.objects[ref] == nil:
		how = watch.Added
		a.uids++
		o.SetUID(types.UID("uid-" + strconv.Itoa(a.uids)))
		o.SetCreationTimestamp(metav1.Unix(time.Now().Unix(), 0))
	case o.GetDeletionTimestamp() != nil && len(o.GetFinalizers()) == 0:
		how = watch.Deleted
	}
	o.SetNamespace(ref.Namespace)
	o.SetName(ref.Name)
	a.version++
	o.SetResourceVersion(strconv.Itoa(a.version))
	gvks, _, _ := scheme.ObjectKinds(o)
	o.GetObjectKind().SetGroupVersionKind(gvks[0])

	a.objects[ref] = o
	if how == watch.Deleted {
		delete(a.objects, ref)
	}
	a.tell(ref)
	a.changes = append(a.changes, change{a.version, ref.Kind, how, o})
	for s := range a.streams {
		if s.kind == ref.Kind {
			s.wake()
		}
	}
}

// tell passes an object's present state on to the checker.
func (a *apiServer) tell(ref checker.Ref) {
	switch o := a.objects[ref]; ref.Kind {
	case "Ingress", "Service", "Secret":
		a.judge.ObjectIs(ref, a.version, describe(ref, o))
	case "Lease":
		a.judge.LeaseIs(a.holderLocked())
	case "ConfigMap":
		if o != nil {
			a.judge.Keeps("the ConfigMap", encode(o))
		}
	}
}

func (a *apiServer) holderLocked() string {
	if lease, ok := a.objects[leaseRef].(*coordinationv1.Lease); ok && lease.Spec.HolderIdentity != nil {
		return *lease.Spec.HolderIdentity
	}
	return ""
}

// holder returns who has the Lease.
func (a *apiServer) holder() string {
	defer a.lock()()
	return a.holderLocked()
}

// edit has change modify a copy of an object, and reports whether there is one.
func (a *apiServer) edit(ref checker.Ref, change func(object)) bool {
	defer a.lock()()
	old := a.objects[ref]
	if old != nil {
		next := old.DeepCopyObject().(object)
		change(next)
		a.put(ref, next)
	}
	return old != nil
}

func (a *apiServer) remove(ref checker.Ref) bool {
	return a.edit(ref, func(o object) { o.SetDeletionTimestamp(new(metav1.Now())) })
}

// refs returns the objects of some kinds, in order.
func (a *apiServer) refs(kinds ...string) []checker.Ref {
	defer a.lock()()
	return a.refsLocked(kinds...)
}

func (a *apiServer) refsLocked(kinds ...string) (refs []checker.Ref) {
	for ref := range a.objects {
		if slices.Contains(kinds, ref.Kind) {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, checker.Ref.Compare)
	return refs
}

func (a *apiServer) takeBackup() {
	defer a.lock()()
	a.backup = etcd{a.version, maps.Clone(a.objects)}
}

// restore goes back to the backup. The watches that are open are not told.
func (a *apiServer) restore() {
	defer a.lock()()
	lost := a.objects
	a.etcd = etcd{a.backup.version, maps.Clone(a.backup.objects)}
	a.changes = nil
	a.forgotten = a.backup.version
	a.judge.Restored()
	maps.Copy(lost, a.objects)
	for ref := range lost {
		a.tell(ref)
	}
}

func encode(o runtime.Object) []byte {
	var out bytes.Buffer
	utilruntime.Must(codec.Encode(o, &out))
	return out.Bytes()
}

// address is what a request's path names.
type address struct {
	checker.Ref
	resource string
}

func addressOf(r *http.Request) (at address) {
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	parts = parts[min(len(parts), slices.Index(parts, "v1")+1):]
	if len(parts) > 2 && parts[0] == "namespaces" {
		at.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	at.resource = parts[0]
	at.Kind = kinds[parts[0]].Kind
	at.Name = parts[1]
	return at
}

func (a *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if isAccessReview(r) {
		allow(w)
		return
	}
	answer, err := a.answer(r, addressOf(r))
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	if err != nil {
		w.WriteHeader(int(err.ErrStatus.Code))
		answer = statusOf(err)
	}
	_, _ = w.Write(encode(answer))
}

func statusOf(err *apierrors.StatusError) *metav1.Status {
	err.ErrStatus.TypeMeta = metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}
	return &err.ErrStatus
}

func (a *apiServer) answer(r *http.Request, at address) (runtime.Object, *apierrors.StatusError) {
	defer a.lock()()
	stored := a.objects[at.Ref]
	resource := schema.GroupResource{Resource: at.resource}
	switch {
	case r.URL.Path == "/apis/networking.k8s.io/v1":
		return &metav1.APIResourceList{
			TypeMeta: metav1.TypeMeta{Kind: "APIResourceList", APIVersion: "v1"}, GroupVersion: networkingv1.SchemeGroupVersion.String(),
			APIResources: []metav1.APIResource{{Name: "ingresses"}, {Name: "ingressclasses"}},
		}, nil
	case at.Kind == "" || at.Name != "" && stored == nil:
		return nil, apierrors.NewNotFound(resource, at.Name)
	case r.Method == http.MethodGet && at.Name == "":
		return a.list(at, r.URL.Query()), nil
	case r.Method == http.MethodGet:
		return stored, nil
	case r.Method == http.MethodDelete:
		return a.delete(r, at)
	}

	next, err := decode(r, stored)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	switch event, isEvent := next.(*corev1.Event); {
	case isEvent: // they are not kept, so each is new
		a.judge.Event(string(event.InvolvedObject.UID), event.Reason, event.Message)
		return event, nil
	case stored == nil:
		at.Name = next.GetName()
		if a.objects[at.Ref] != nil {
			return nil, apierrors.NewAlreadyExists(resource, at.Name)
		}
	case next.GetResourceVersion() != stored.GetResourceVersion() || cmp.Or(next.GetUID(), stored.GetUID()) != stored.GetUID():
		return nil, apierrors.NewConflict(resource, at.Name, io.EOF)
	}
	a.allocateNodePorts(next)
	a.put(at.Ref, next)
	return next, nil
}

// decode returns the object that a write asks for.
func decode(r *http.Request, stored object) (object, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	if r.Method != http.MethodPatch {
		next, _, err := codec.Decode(body, nil, nil)
		if err != nil {
			return nil, err
		}
		return next.(object), nil
	}
	text, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	if patch, notOne := jsonpatch.DecodePatch(body); notOne == nil {
		text, err = patch.Apply(text)
	} else {
		text, err = jsonpatch.MergePatch(text, body)
	}
	if err != nil {
		return nil, err
	}
	next, _ := scheme.New(stored.GetObjectKind().GroupVersionKind()) // it has been stored
	return next.(object), json.Unmarshal(text, next)
}

func (a *apiServer) list(at address, query url.Values) runtime.Object {
	name := strings.TrimPrefix(query.Get("fieldSelector"), "metadata.name=")
	selector, err := labels.Parse(query.Get("labelSelector"))
	utilruntime.Must(err)
	var items []runtime.Object
	for _, ref := range a.refsLocked(at.Kind) {
		named := cmp.Or(at.Namespace, ref.Namespace) == ref.Namespace && cmp.Or(name, ref.Name) == ref.Name
		if named && selector.Matches(labels.Set(a.objects[ref].GetLabels())) {
			items = append(items, a.objects[ref])
		}
	}
	kind := kinds[at.resource].GroupVersion().WithKind(at.Kind + "List")
	list, err := scheme.New(kind)
	utilruntime.Must(err)
	utilruntime.Must(meta.SetList(list, items))
	list.GetObjectKind().SetGroupVersionKind(kind)
	list.(metav1.ListInterface).SetResourceVersion(strconv.Itoa(a.version))
	return list
}
