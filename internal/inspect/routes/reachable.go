package routes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/diff"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// Row is a route that some request takes.
type Row struct {
	Pool string `json:"pool"`
	// Addresses, Ports and Public are as in a [Listener].
	Addresses []string              `json:"addresses,omitempty"`
	Ports     []int                 `json:"ports,omitempty"`
	Public    bool                  `json:"public"`
	Protocol  edgelbclient.Protocol `json:"protocol"`
	// Host and Path are as people write them. They are empty where the frontend
	// cannot see them.
	Host    string          `json:"host,omitempty"`
	Path    string          `json:"path,omitempty"`
	Outcome routing.Outcome `json:"outcome"`
	// To says in words where it leads.
	To string `json:"to"`
	// Sources and RestrictedBy are as in a [Route].
	Sources      model.Sources `json:"sources,omitempty"`
	RestrictedBy events.Ref    `json:"restrictedBy,omitzero"`
	// Certificates has several if the log cannot tell which is presented.
	Certificates []string   `json:"certificates,omitempty"`
	Owner        events.Ref `json:"owner,omitzero"`
	Managed      bool       `json:"managed"`
	// Doubts name what is hand-made and may route its requests otherwise.
	Doubts []string `json:"doubts,omitempty"`
	// Unconfirmed says why it may not have been served at all.
	Unconfirmed string `json:"unconfirmed,omitempty"`
	Period
	// Destination is the fate of Example, which is one of its requests. Both are as
	// they were when the route began.
	Destination Destination `json:"-"`
	Example     routing.URL `json:"-"`

	admitsInternet bool
}

// AdmitsInternet reports whether a client on the internet may take the route.
func (r *Row) AdmitsInternet() bool { return r.admitsInternet }

// key is the same for as long as the route is.
func (r *Row) key() string {
	return fmt.Sprintf("%q %v %t %s %q %q %q %v %s %q %s %q", r.Addresses, r.Ports, r.Public, r.Protocol, r.Host, r.Path, r.To,
		[]netip.Prefix(r.Sources), r.RestrictedBy, r.Certificates, r.Owner, r.Doubts)
}

// Report lists what could be reached during a span.
type Report struct {
	// Routes is never nil.
	Routes []*Row `json:"routes"`
	// Unsure says why routes may be missing.
	Unsure []string `json:"unsure,omitempty"`
	// Idle are the rules that are no routes. Only a [Cache] lists them.
	Idle []IdleRule `json:"-"`
}

// Reachable returns the routes of a pool, or with "" those of all. With onlyPublic
// it leaves out those that no client on the internet can take.
func Reachable(ctx context.Context, span moment.Span, pool string, onlyPublic bool) (*Report, error) {
	l := newLister(span.IsInstant())
	blind, err := l.walker(pool).Walk(ctx, span)
	if err != nil {
		return nil, err
	}
	r := l.finish(blind)
	if onlyPublic {
		r.Routes = slices.DeleteFunc(r.Routes, func(row *Row) bool { return !row.admitsInternet })
	}
	return r, nil
}

// lister makes a Report from views.
type lister struct {
	report    Report
	isInstant bool
	matcher   routing.Matcher
	// cache is nil over a span, which has too many versions to keep.
	cache *Cache
	pools map[string]*poolRows
	// changed are those with a view that the report does not have yet.
	changed []*poolRows
}

func newLister(isInstant bool) *lister {
	return &lister{report: Report{Routes: []*Row{}}, pools: map[string]*poolRows{}, isInstant: isInstant}
}

func (l *lister) walker(pool string) *Walker {
	return &Walker{Pool: pool, Cares: func(string) bool { return true }, Visit: l.visit, Visited: l.visited}
}

// finish sorts the report, and puts the walk's warnings before its own.
func (l *lister) finish(warnings []string) *Report {
	r := &l.report
	r.Unsure = append(warnings, r.Unsure...)
	for _, name := range slices.Sorted(maps.Keys(l.pools)) {
		r.Idle = append(r.Idle, l.pools[name].idle...)
	}
	slices.SortStableFunc(r.Routes, func(a, b *Row) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), slices.Compare(a.Ports, b.Ports), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Path, b.Path))
	})
	return r
}

// rowSet holds rows by their keys.
type rowSet map[string]*Row

// poolRows is what a pool has by its last view.
type poolRows struct {
	// byHost has the rows that the requests for each host take, and under "" those
	// for the hosts that no rule names.
	byHost map[string]rowSet
	// open are those in the report.
	open rowSet
	// idle are those of the likeliest version, if the lister has a cache.
	idle []IdleRule
}

func (l *lister) visit(v *View) {
	p := l.pools[v.Pool]
	if p == nil {
		p = &poolRows{byHost: map[string]rowSet{}, open: rowSet{}}
		l.pools[v.Pool] = p
	}
	hosts := v.Hosts
	if hosts == nil || slices.ContainsFunc(hosts, pattern.IsWildcard) {
		hosts = []string{""}
		clear(p.byHost)
	}
	for _, host := range hosts {
		delete(p.byHost, host)
	}
	p.idle = nil
	maps.Copy(p.byHost, l.rowsOfView(v, hosts))
	if v.IsIncomplete {
		l.doubt("pool %q may have served other versions: %s", v.Pool, v.Reason)
	}
	l.changed = append(l.changed, p)
}

func (l *lister) visited(_ *moment.Moment, at time.Time) error {
	for _, p := range l.changed {
		l.update(p, at)
	}
	l.changed = nil
	return nil
}

// update begins and ends a pool's rows in the report. One that has been confirmed
// stays so, unless no time has passed.
func (l *lister) update(p *poolRows, at time.Time) {
	now := rowSet{}
	for _, rows := range p.byHost {
		for key, row := range rows {
			if now[key] == nil || row.Unconfirmed == "" {
				now[key] = row
			}
		}
	}
	for key, row := range p.open {
		if now[key] == nil {
			row.Until = at
			delete(p.open, key)
		} else if l.isInstant || now[key].Unconfirmed == "" {
			row.Unconfirmed = now[key].Unconfirmed
		}
	}
	var added []string
	for key := range now {
		if p.open[key] == nil {
			added = append(added, key)
		}
	}
	slices.Sort(added)
	for _, key := range added {
		row := *now[key]
		row.From = at
		p.open[key] = &row
		l.report.Routes = append(l.report.Routes, &row)
	}
}

func (l *lister) doubt(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(l.report.Unsure, text) {
		l.report.Unsure = append(l.report.Unsure, text)
	}
}

// rowsOfView returns the rows for some hosts, where "" is all, by host. A row is
// confirmed if a sure version has it, or every version.
func (l *lister) rowsOfView(v *View, hosts []string) map[string]rowSet {
	legend := NewLegend(v.Moment.State(), v.Pool)
	byHost := map[string]rowSet{}
	versionsWith := map[string]int{}
	isSure := map[string]bool{}
	for _, version := range v.Versions {
		seen := map[string]bool{}
		l.eachRow(v, legend, version, hosts, func(host string, row *Row) {
			key := row.key()
			if byHost[host] == nil {
				byHost[host] = rowSet{}
			}
			if byHost[host][key] == nil {
				byHost[host][key] = row
			}
			seen[key] = true
		})
		for key := range seen {
			versionsWith[key]++
			isSure[key] = isSure[key] || version.IsSure
		}
	}
	for _, rows := range byHost {
		for key, row := range rows {
			isInAll := versionsWith[key] == len(v.Versions) && !v.IsIncomplete
			if !isSure[key] && !isInAll {
				row.Unconfirmed = v.Reason
			}
		}
	}
	return byHost
}

// privateRanges are those from which no client on the internet comes.
var privateRanges = model.Sources{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("127.0.0.0/8"),
	netip.MustParsePrefix("169.254.0.0/16"), netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"),
}

func (l *lister) eachRow(v *View, legend *Legend, version Candidate, hosts []string, yield func(host string, row *Row)) {
	pool := version.Pool
	if pool == nil {
		return
	}
	for i := range pool.HAProxy.Frontends {
		f := &pool.HAProxy.Frontends[i]
		listener := ListenerOf(v.Moment.State(), pool, f)
		certificates := legend.certificatesOf(v.Moment.State(), pool, f)
		table := routing.NewTable(pool, f)
		rulesAlone := sync.OnceValue(func() *routing.Table {
			return routing.NewTable(pool, &edgelbclient.Frontend{Protocol: f.Protocol, LinkBackend: f.LinkBackend})
		})
		place := func(row *Row) {
			row.Pool = v.Pool
			row.Addresses = listener.Addresses
			row.Ports = listener.Ports
			row.Public = listener.IsPublic
		}
		use := newRuleUse()
		listsIdle := l.cache != nil && pool == v.Versions[0].Pool
		for _, c := range l.cases(caseKey{v.Pool, version.Seq, i}, table, hosts) {
			if c.TooComplex {
				l.doubt("in pool %q, the patterns for %s combine in too many ways to go through", v.Pool, c.URL)
			}
			to := legend.LiveDestination(f, c.Decision)
			if !to.isRoute() && !listsIdle {
				continue
			}
			// A redirect is listed under the rule whose requests it takes.
			byRules := c.Decision
			if byRules.Step != routing.ByRule && byRules.Step != routing.ByDefault {
				byRules = l.matcher.Lookup(rulesAlone(), c.URL)
			}
			host, path := requestsOf(f, byRules)
			if l.isOnlyForChallenges(table, c, path) {
				path = "ACME challenges"
			} else if listsIdle {
				use.note(c, to, byRules)
			}
			if !to.isRoute() {
				continue
			}
			row := rowOf(to)
			place(row)
			row.Example = c.URL
			// Behind a cloud load balancer, any client may have that one's address.
			_, admitsPublic := row.Sources.Beyond(privateRanges)
			row.admitsInternet = listener.IsBehindCloud || listener.IsPublic && admitsPublic
			row.Host, row.Path = host, path
			row.Certificates = presented(certificates, row.Host)
			yield(c.NamedHost, row)
		}
		if listsIdle {
			for _, rule := range use.idle(legend, pool, f) {
				place(rule.Row)
				l.pools[v.Pool].idle = append(l.pools[v.Pool].idle, rule)
			}
		}
	}
}

// isOnlyForChallenges reports whether a case is the exception to a redirect or to
// maintenance.
func (l *lister) isOnlyForChallenges(t *routing.Table, c routing.Case, path string) bool {
	if !strings.HasPrefix(c.URL.Path, pattern.ChallengePrefix) || strings.Contains(path, "acme-challenge") {
		return false
	}
	c.URL.Path = "/"
	isAnswered := func(d routing.Decision) bool { return d.Outcome == routing.Redirected || d.Maintenance }
	return !isAnswered(c.Decision) && isAnswered(l.matcher.Lookup(t, c.URL))
}

func rowOf(to Destination) *Row {
	row := &Row{
		Protocol: to.Frontend.Protocol, Outcome: to.Outcome, Owner: to.Owner, Managed: to.Managed, Doubts: to.Doubts,
		Sources: to.Sources, RestrictedBy: to.RestrictedBy,
	}
	to.Doubts = nil
	to.Location = to.AnyLocation
	row.Destination = to
	switch {
	case to.Outcome != routing.Forwarded:
		row.To = strings.TrimPrefix(to.Verdict(), "is ")
	case len(to.Servers) > 0:
		row.To = fmt.Sprintf("%s (%s)", to.Target(), strings.Join(to.Servers, "; "))
	default:
		row.To = to.Target()
	}
	return row
}

// requestsOf says which requests the rule or the default of a decision is for.
func requestsOf(f *edgelbclient.Frontend, d routing.Decision) (host, path string) {
	switch {
	case f.Protocol == edgelbclient.TCP:
		return "", ""
	case d.Step != routing.ByRule:
		return "everything else", ""
	}
	host, path = diff.HostAndPath(&f.LinkBackend.Map[d.Rule])
	if f.Protocol == edgelbclient.TLS {
		return host, ""
	}
	return host, path
}
