package web

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/status"
)

const (
	matchesPerPage = 100
	shownHosts     = 3
)

var searchTemplate = parse("search")

type searchView struct {
	Query, Pool string
	// Why leads to where a request goes, if the query could be a host.
	Why     string
	Pools   []string
	Matches []match
	Pager   pager
}

// match is an object that a search has found.
type match struct {
	events.Ref
	Gone bool
	// Hosts are the first few, and MoreHosts counts the rest.
	Hosts     []string
	MoreHosts int
}

// search takes a URL to "why" and an object's full name to its view. For anything
// else it lists the pools and objects that match, or the objects of one pool.
func (vw *viewer) search(r *request) (*view, error) {
	query := strings.TrimSpace(r.Get("q"))
	why := &view{redirect: r.link("why", "q", "", "url", query)}
	authority, _, hasPath := strings.Cut(query, "/")
	// No kind or namespace has a dot, and no name a colon.
	dotted := strings.Contains(authority, ".")
	if strings.Contains(authority, ":") || (dotted && hasPath) {
		return why, nil
	}
	v := &view{template: searchTemplate, Title: "Search"}
	m, _, err := vw.at(r, v)
	if err != nil {
		return nil, err
	}
	body := &searchView{Query: query, Pool: r.Get("pool")}
	v.Body = body

	var refs []events.Ref
	if body.Pool != "" {
		if refs, err = objectsIn(m, body.Pool); err != nil {
			return nil, err
		}
	} else {
		if refs, err = vw.objectsMatching(r, m, query); err != nil {
			return nil, err
		}
		body.Pools = slices.DeleteFunc(m.Pools(), func(name string) bool {
			exists := m.State().Sync(name).Exists || m.OnlyRecords(name)
			return !exists || !strings.Contains(name, strings.ToLower(query))
		})
		if _, err := routing.ParseURL(query); err == nil && dotted {
			body.Why = why.redirect
		}
	}

	switch {
	case body.Pool != "", len(body.Pools) > 0:
	case len(refs) == 0 && body.Why != "":
		return why, nil // a default backend or a hand-made rule may take it
	case len(refs) == 1 && body.Why == "":
		return &view{redirect: r.link(objectLink(refs[0]), "q", "")}, nil
	}
	refs, body.Pager, err = pageIn(r, "page", "main", refs, matchesPerPage)
	for _, ref := range refs {
		object := m.State().Object(ref)
		hosts := hostsOf(object)
		body.Matches = append(body.Matches, match{ref, object == nil, pageOf(hosts, 0, shownHosts), max(0, len(hosts)-shownHosts)})
	}
	return v, err
}

// objectsIn returns the objects that a pool's status lists.
func objectsIn(m *moment.Moment, pool string) (refs []events.Ref, _ error) {
	if !m.State().Knows(pool) {
		return nil, m.CheckPool(pool)
	}
	st, err := status.Of(m, m.Time, pool)
	if err != nil {
		return nil, err
	}
	for _, found := range st.Pools {
		for _, object := range found.Objects {
			refs = append(refs, object.Ref)
		}
	}
	return refs, nil
}

// objectsMatching returns the objects, gone ones too, that the log had by a moment
// and that match a query, the closest first.
func (vw *viewer) objectsMatching(r *request, m *moment.Moment, query string) ([]events.Ref, error) {
	index, err := vw.objectIndex(r)
	if err != nil {
		return nil, err
	}
	query = strings.ToLower(query)
	ranks := map[events.Ref]rank{}
	for ref := range index.Objects() {
		if len(index.Events(ref, m.Seq)) > 0 {
			ranks[ref] = rankOf(m.State(), ref, query)
		}
	}
	for _, object := range m.State().Objects() { // their events may be compacted
		ranks[object.Ref] = rankOf(m.State(), object.Ref, query)
	}
	if ref, err := history.ParseRef(query); err == nil {
		if _, known := ranks[ref]; known {
			return []events.Ref{ref}, nil
		}
	}
	maps.DeleteFunc(ranks, func(_ events.Ref, r rank) bool { return r == noMatch })
	return slices.SortedFunc(maps.Keys(ranks), func(a, b events.Ref) int {
		return cmp.Or(cmp.Compare(ranks[a], ranks[b]), a.Compare(b))
	}), nil
}

// rank says how closely an object matches a query.
type rank int

const (
	wholeMatch rank = iota
	partMatch
	noMatch
)

func rankOf(state *projector.State, ref events.Ref, query string) rank {
	qualified := ref.Namespace + "/" + ref.Name
	hosts := hostsOf(state.Object(ref))
	_, domain, _ := strings.Cut(query, ".")
	contains := func(text string) bool { return strings.Contains(text, query) }
	switch {
	case query == ref.Name, query == qualified, slices.Contains(hosts, query):
		return wholeMatch
	case contains(qualified), slices.ContainsFunc(hosts, contains), slices.Contains(hosts, "*."+domain):
		return partMatch
	}
	return noMatch
}

// hostsOf returns the hosts of an Ingress's rules, and nothing for any other object.
func hostsOf(object *events.Object) (hosts []string) {
	if object == nil || object.Ingress == nil {
		return nil
	}
	for _, rule := range object.Ingress.Rules {
		if rule.Host != "" {
			hosts = append(hosts, strings.ToLower(rule.Host))
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
