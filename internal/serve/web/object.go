package web

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/status"
)

// These bound the lists in an object's view.
const shownRoutes, shownUsers = 10, 20

var objectTemplate = parse("object")

// objectLink returns the address of an object's view. Templates call it as
// {{object .Owner}}, and may add "?at=".
func objectLink(ref events.Ref) string {
	link := "objects/" + strings.ToLower(string(ref.Kind)) + "/"
	if ref.Namespace != "" {
		link += url.PathEscape(ref.Namespace) + "/"
	}
	return link + url.PathEscape(ref.Name)
}

type objectView struct {
	events.Ref
	Badge badge
	// Progress says how far its last change is, unless Troubles do.
	Progress  string
	Troubles  []status.Trouble
	Pools     []objectPool
	Addresses []model.Address
	// Uses are the Services and Secrets that it names, less those that are Missing.
	Uses, Missing []events.Ref
	// Users are the first few Ingresses that name it, and MoreUsers counts the rest.
	Users        []events.Ref
	MoreUsers    int
	Certificates []certificate
	History      objectHistory
}

// objectPool is a pool with only the pins and routes that concern one object.
type objectPool struct {
	poolRow
	Trunks []trunk
	// Routes counts them all, and Idle the rules that are none. IsCut says that
	// Trunks leaves some out.
	Routes, Idle int
	IsCut        bool
}

type certificate struct {
	Secret events.Ref
	Text   string
}

func (vw *viewer) object(r *request) (*view, error) {
	ref, err := history.ParseRef(r.Get("object"))
	if err != nil {
		return nil, httpError{http.StatusBadRequest, err.Error()}
	}
	r.Del("object") // links have it in their path
	v := &view{template: objectTemplate, Title: ref.String()}
	m, asked, err := vw.at(r, v)
	if err != nil {
		return nil, err
	}
	body := &objectView{Ref: ref}
	v.Body = body
	if body.History, err = vw.historyOf(r, ref, m.Seq); err != nil {
		return nil, err
	}
	object := m.State().Object(ref)
	_, isOwner := m.State().Status(ref)
	if object == nil && !isOwner && body.History.Pager.Total == 0 {
		return nil, httpError{http.StatusNotFound, fmt.Sprintf("up to sequence %d the log has nothing on %s. It holds Ingresses of "+
			"edgesync's class, LoadBalancer Services, and what those name; check the name, the namespace and the class", m.Seq, ref)}
	}

	users := usersOf(m.State(), ref)
	body.Users = pageOf(users, 0, shownUsers)
	body.MoreUsers = len(users) - len(body.Users)
	body.addCertificate(object)
	for _, named := range namedBy(object) {
		if used := m.State().Object(named); used == nil {
			body.Missing = append(body.Missing, named)
		} else {
			body.Uses = append(body.Uses, named)
			body.addCertificate(used)
		}
	}
	if err := vw.addPools(r, body, m, asked, users); err != nil {
		return nil, err
	}
	err = body.addState(m)
	if v.Past != nil {
		body.Progress = inThePast(body.Progress)
	}
	return v, err
}

func (o *objectView) addCertificate(object *events.Object) {
	if object != nil && object.Secret != nil {
		o.Certificates = append(o.Certificates, certificate{object.Ref, history.DescribeCertificate(object.Secret)})
	}
}

// addPools adds the object's troubles, and its routes in its own pools and in
// those of the Ingresses that it works through.
func (vw *viewer) addPools(r *request, o *objectView, m *moment.Moment, asked time.Time, users []events.Ref) error {
	var names []string
	for _, owner := range slices.Concat(users, m.State().MainsOf(o.Ref), []events.Ref{o.Ref}) {
		if !m.State().IsUnplaced(owner) {
			target, others := m.State().Placement(owner)
			names = append(append(names, target), others...)
		}
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !m.State().Knows(name) })
	st, troubles, err := survey(m, asked, names...)
	if err != nil {
		return err
	}
	o.Troubles = slices.DeleteFunc(troubles, func(t status.Trouble) bool {
		ofItsPool := t.Object == events.Ref{} && slices.Contains(names, t.Pool)
		return t.Object != o.Ref && !ofItsPool
	})
	for _, pool := range st.Pools {
		if !slices.Contains(names, pool.Name) {
			continue
		}
		in := objectPool{poolRow: poolRowOf(r, &pool)}
		in.ObjectPins = slices.DeleteFunc(in.ObjectPins, func(pin status.Pin) bool { return pin.Object != o.Ref })
		if err := vw.addRoutes(r, &in, m, asked, o.Ref); err != nil {
			return err
		}
		o.Pools = append(o.Pools, in)
	}
	return nil
}

// addState gives an owner the verdict of "status --wait". It follows addPools.
func (o *objectView) addState(m *moment.Moment) error {
	state := m.State()
	if !state.Owns(o.Ref) {
		o.Badge = o.unownedBadge(state.Object(o.Ref))
		return nil
	}
	st, _ := state.Status(o.Ref)
	o.Addresses = st.Addresses
	verdict, err := status.Progress(m, o.Ref, true, !state.Settings().Unchecked)
	isPinned := slices.ContainsFunc(o.Pools, func(p objectPool) bool { return len(p.Pins()) > 0 })
	isExplained := len(o.Troubles) > 0 || isPinned
	if verdict.Stage != status.Stuck || !isExplained {
		o.Progress = verdict.Reason
	}
	switch {
	case verdict.Stage == status.Stuck && !o.hasRoutes():
		o.Badge = badge{"not served", bad}
	case verdict.Stage == status.Stuck:
		o.Badge = badge{"not served as asked", bad}
	case verdict.Stage == status.Waiting:
		o.Badge = badge{"on its way", warning}
	case len(o.Troubles) > 0:
		o.Badge = badge{"needs attention", warning}
	case verdict.Stage == status.InSync:
		o.Badge = badge{"up to date", good}
	default:
		o.Badge = badge{"written", neutral}
	}
	return err
}

// unownedBadge is for an object that is gone, or that others only name.
func (o *objectView) unownedBadge(object *events.Object) badge {
	gone := "deleted"
	switch {
	case object != nil && object.Terminating:
		gone = "being deleted"
	case object != nil && len(o.Users) > 0:
		return badge{"in use", neutral}
	case object != nil:
		return badge{"recorded", neutral}
	case o.History.LastChange == events.ObjectReleased:
		gone = "no longer edgesync's"
	case o.History.LastChange == "":
		gone = "not in the cluster"
	}
	if o.hasRoutes() {
		return badge{gone + ", still has routes", warning}
	}
	return badge{gone, neutral}
}

func (o *objectView) hasRoutes() bool {
	return slices.ContainsFunc(o.Pools, func(p objectPool) bool { return p.Routes > 0 })
}

// namedBy returns the Services and Secrets that an Ingress names, in order.
func namedBy(object *events.Object) (refs []events.Ref) {
	if object == nil || object.Ingress == nil {
		return nil
	}
	add := func(kind events.Kind, name string) {
		if name != "" {
			refs = append(refs, events.Ref{Kind: kind, Namespace: object.Namespace, Name: name})
		}
	}
	for _, rule := range object.Ingress.Rules {
		for _, path := range rule.Paths {
			add(events.KindService, path.Backend.Service)
		}
	}
	if backend := object.Ingress.Default; backend != nil {
		add(events.KindService, backend.Service)
	}
	for _, tls := range object.Ingress.TLS {
		add(events.KindSecret, tls.Secret)
	}
	slices.SortFunc(refs, events.Ref.Compare)
	return slices.Compact(refs)
}

// usersOf returns the Ingresses that name an object, in order.
func usersOf(state *projector.State, ref events.Ref) []events.Ref {
	return slices.DeleteFunc(state.AllOwners(), func(owner events.Ref) bool {
		return owner.Namespace != ref.Namespace || !slices.Contains(namedBy(state.Object(owner)), ref)
	})
}
