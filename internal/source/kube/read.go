package kube

import (
	"context"
	"errors"
	"reflect"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/edgesync/edgesync/events"
)

// pageSize is how many objects a list asks for at once.
const pageSize = 500

// Snapshot is every object of a kind at one moment.
type Snapshot struct {
	Items []Item
	// Cursor is where a watch takes over. It is empty for a kind that the
	// server does not have.
	Cursor string
}

// List returns the current objects of a kind in all namespaces. It leaves the
// version unset, so a lagging cache cannot answer. Any page's failure is the
// whole list's.
func (c *Client) List(ctx context.Context, r Resource) (Snapshot, error) {
	switch {
	case r.APIVersion == "":
		return Snapshot{}, nil
	case r.Kind == events.KindSecret:
		return c.listSecrets(ctx, r)
	}
	return c.listPages(ctx, r, pageSize, Convert)
}

func (c *Client) listPages(ctx context.Context, r Resource, limit int, convert func(runtime.Object) (Item, error)) (Snapshot, error) {
	var snapshot Snapshot
	for next := ""; ; {
		request := c.rest.Get().AbsPath(r.path("")).Param("limit", strconv.Itoa(limit))
		if next != "" {
			request.Param("continue", next)
		}
		page, err := readList(ctx, request, r, func(object runtime.Object) error {
			item, err := convert(object)
			snapshot.Items = append(snapshot.Items, item)
			return err
		})
		if err != nil {
			return Snapshot{}, explain("list "+r.String(), err)
		}
		if snapshot.Cursor == "" {
			snapshot.Cursor = page.GetResourceVersion()
		}
		next = page.GetContinue()
		if next == "" {
			return snapshot, nil
		}
	}
}

func readList(ctx context.Context, request *rest.Request, r Resource, each func(runtime.Object) error) (list, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, page := r.types()
	if page == nil {
		return nil, r.unknown()
	}
	if r.Kind == events.KindSecret {
		// client-go would sit out a throttle here, and hold up the other kinds.
		request.MaxRetries(0)
	}
	if err := request.Do(ctx).Into(page); err != nil {
		return nil, err
	}
	// Any JSON object decodes as an empty list, and so does another kind.
	if page.GetResourceVersion() == "" {
		return nil, errNotKubernetes
	}
	return page, meta.EachListItem(page, each)
}

// Fetch returns the current version of one object, and whether it exists.
func (c *Client) Fetch(ctx context.Context, ref events.Ref) (Item, bool, error) {
	object, err := c.fetch(ctx, ref)
	if object == nil || err != nil {
		return Item{}, false, err
	}
	item, err := Convert(object)
	return item, err == nil, err
}

// fetch returns nil for an object that does not exist. It lists by name, which
// costs the server the same as a get, needs no further right, and cannot
// mistake a missing API for a missing object: a get answers 404 to both.
func (c *Client) fetch(ctx context.Context, ref events.Ref) (runtime.Object, error) {
	// Old servers let an Ingress name things that no object can be called.
	if len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
		return nil, nil
	}
	r, err := c.Resource(ctx, ref.Kind)
	if err != nil || r.APIVersion == "" {
		return nil, err
	}
	var found runtime.Object
	request := c.rest.Get().AbsPath(r.path(ref.Namespace)).Param("fieldSelector", "metadata.name="+ref.Name)
	if _, err := readList(ctx, request, r, func(object runtime.Object) error {
		found = object
		return nil
	}); err != nil {
		return nil, explain("read "+ref.String(), err)
	}
	return found, nil
}

// Change is one step of a watch. Version is the cursor after it. A bookmark
// has no Object.
type Change struct {
	Kind events.Kind
	Item
	Added, Deleted bool

	managedFields []metav1.ManagedFieldsEntry
}

// Watch is an open stream of changes, for one goroutine.
type Watch struct {
	resource Resource
	stream   watch.Interface
	ctx      context.Context
	cancel   context.CancelFunc
	earliest time.Time
}

// ErrWatchOver says that a watch has run for its whole term. Nothing was
// missed, and the next one can start from its last cursor.
var ErrWatchOver = errors.New("the watch has run for its term")

// Watch opens a watch from a cursor, for a term of whole seconds. One that the
// server has not ended a quarter of the term later counts as stalled.
func (c *Client) Watch(ctx context.Context, r Resource, cursor string, term time.Duration) (*Watch, error) {
	term = max(term.Truncate(time.Second), time.Second)
	w := &Watch{resource: r, earliest: time.Now().Add(term - term/50)}
	w.ctx, w.cancel = context.WithTimeout(ctx, term+max(term/4, time.Second))
	stream, err := c.rest.Get().AbsPath(r.path("")).
		Param("watch", "true").
		Param("resourceVersion", cursor).
		Param("allowWatchBookmarks", "true").
		Param("timeoutSeconds", strconv.Itoa(int(term/time.Second))).
		MaxRetries(0).
		Watch(w.ctx)
	if err = accepted(stream, err); err != nil {
		w.cancel()
		return nil, explain("watch "+r.String(), err)
	}
	w.stream = stream
	return w, nil
}

// accepted returns the error of a watch request. client-go gives an empty stream
// and no error for one that timed out or was hung up on.
func accepted(stream watch.Interface, err error) error {
	if err == nil && reflect.TypeOf(stream) == reflect.TypeOf(watch.NewEmptyWatch()) {
		return errors.New("the request got no answer; check that any proxy before the server lets watches through")
	}
	return err
}

// Next waits for a change. After any error but [ErrWatchOver], only a fresh
// list can tell what has happened since.
func (w *Watch) Next() (Change, error) {
	change, err := w.next()
	if err != nil {
		return Change{}, explain("watch "+w.resource.String(), err)
	}
	return change, nil
}

func (w *Watch) next() (Change, error) {
	event, open := <-w.stream.ResultChan()
	switch {
	case errors.Is(w.ctx.Err(), context.DeadlineExceeded):
		return Change{}, errors.New("the connection has stalled")
	case w.ctx.Err() != nil:
		return Change{}, w.ctx.Err()
	case !open && time.Now().Before(w.earliest):
		return Change{}, errors.New("the connection ended early")
	case !open:
		return Change{}, ErrWatchOver
	case event.Type == watch.Error:
		return Change{}, apierrors.FromObject(event.Object)
	}
	item, err := Convert(event.Object)
	if event.Type == watch.Bookmark {
		item = Item{Status: Status{Version: item.Version}}
	}
	change := Change{Kind: w.resource.Kind, Item: item, Added: event.Type == watch.Added, Deleted: event.Type == watch.Deleted}
	if object, ok := event.Object.(metav1.Object); ok {
		change.managedFields = object.GetManagedFields()
	}
	return change, err
}

// Close ends the watch.
func (w *Watch) Close() {
	w.cancel()
	w.stream.Stop()
}
