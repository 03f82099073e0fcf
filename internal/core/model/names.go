package model

import (
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/events"
)

// Names makes and recognises one cluster's names inside a pool. Those of
// frontends and backends are dklb's; they are the only record of ownership
// that outlives the store.
type Names struct {
	prefix string
	// scope is nil if every namespace is ours.
	scope *events.Scope
}

// NamesFor returns the names of a daemon with these settings. An entry of
// another namespace or class is not ours, just as another cluster's is not.
func NamesFor(s events.Settings) Names {
	n := NamesOf(daemonID(s))
	if len(s.Scope.Namespaces)+len(s.Scope.Excluded) > 0 {
		n.scope = new(s.Scope)
	}
	return n
}

// daemonID tells apart the daemons whose objects can have the same name.
func daemonID(s events.Settings) string {
	if s.Scope.IngressClass == "" {
		return s.Cluster
	}
	return s.Cluster + "_" + s.Scope.IngressClass
}

// NamesOf returns the names that dklb gives in all of a cluster's namespaces. To
// tell what is ours, use NamesFor.
func NamesOf(cluster string) Names {
	return Names{prefix: strings.ReplaceAll(cluster, "/", ".") + ":"}
}

// Unscoped returns the names of all namespaces, whatever the filter leaves out.
func (n Names) Unscoped() Names { return Names{prefix: n.prefix} }

func (n Names) join(owner events.Ref, parts ...string) string {
	return n.prefix + owner.Namespace + ":" + owner.Name + ":" + strings.Join(parts, ":")
}

// split returns the parts of a name of ours, or nil. No name has more than four.
// They go into the caller's array, since a plan splits each name many times.
func (n Names) split(name string, into *[4]string) []string {
	rest, more := strings.CutPrefix(name, n.prefix)
	count := 0
	for ; more && count < len(into); count++ {
		into[count], rest, more = strings.Cut(rest, ":")
	}
	if count == 0 || more {
		return nil
	}
	if n.scope != nil && !InScope(*n.scope, into[0]) {
		return nil
	}
	return into[:count]
}

// ServicePort names the frontend and the backend of a Service's port.
func (n Names) ServicePort(owner events.Ref, port int) string {
	return n.join(owner, strconv.Itoa(port))
}

// IngressFrontend names a frontend that is made for an Ingress.
func (n Names) IngressFrontend(owner events.Ref, protocol Protocol) string {
	return n.join(owner, strings.ToLower(string(protocol)))
}

// IngressBackend names the backend for a Service that an Ingress sends to.
func (n Names) IngressBackend(owner events.Ref, to events.Backend) string {
	return n.join(owner, to.Service, to.Port.String())
}

const fallbackSuffix = "default-backend:0"

// Fallback names the backend for requests that nothing else takes.
func (n Names) Fallback(owner events.Ref) string { return n.join(owner, fallbackSuffix) }

// IsFallback reports whether a backend of ours is some owner's Fallback.
func IsFallback(backend string) bool { return strings.HasSuffix(backend, ":"+fallbackSuffix) }

// BackendOwner returns the owner of a backend and the Service that its name
// stands for, or false if the name is not ours.
func (n Names) BackendOwner(name string) (owner, service events.Ref, ours bool) {
	switch parts := n.split(name, new([4]string)); {
	case len(parts) == 3 && isNumber(parts[2]):
		owner = events.Ref{Kind: events.KindService, Namespace: parts[0], Name: parts[1]}
		return owner, owner, true
	case len(parts) == 4:
		parts[2], _, _ = strings.Cut(parts[2], ".") // the mark of a Variant
		return events.Ref{Kind: events.KindIngress, Namespace: parts[0], Name: parts[1]},
			events.Ref{Kind: events.KindService, Namespace: parts[0], Name: parts[2]}, true
	}
	return owner, service, false
}

// FrontendOwner returns the owner for which a frontend was made, or false if
// the name is not ours.
func (n Names) FrontendOwner(name string) (events.Ref, bool) {
	parts := n.split(name, new([4]string))
	if len(parts) < 2 || len(parts) > 3 {
		return events.Ref{}, false
	}
	owner := events.Ref{Kind: events.KindIngress, Namespace: parts[0], Name: parts[1]}
	if len(parts) == 2 { // as early releases of dklb named it
		return owner, true
	}
	if isNumber(parts[2]) {
		owner.Kind = events.KindService
		return owner, true
	}
	// A port is appended if the plain name was taken.
	protocol, port, hasPort := strings.Cut(parts[2], "-")
	isHTTP := protocol == "http" || protocol == "https"
	validPort := !hasPort || isNumber(port)
	if isHTTP && validPort {
		return owner, true
	}
	return events.Ref{}, false
}

// LooksOwned reports whether a name has the shape of those that edgesync and dklb
// give, for whichever cluster.
func LooksOwned(name string) bool { return strings.Count(name, ":") >= 2 }

const lineComment = " # edgesync "

// Line returns a miscStrs line that ends in a comment naming its owner.
func (n Names) Line(owner events.Ref, text string) string {
	return text + lineComment + n.join(owner, string(owner.Kind))
}

// HasOwner reports whether a line ends in the comment of any cluster's owner.
func HasOwner(line string) bool { return strings.Contains(Respace(line), lineComment) }

// LineOwner undoes Line, or returns false if the line is not ours.
func (n Names) LineOwner(line string) (owner events.Ref, text string, ours bool) {
	line = Respace(line)
	at := strings.LastIndex(line, lineComment)
	if at < 0 {
		return owner, "", false
	}
	parts := n.split(line[at+len(lineComment):], new([4]string))
	if len(parts) != 3 {
		return owner, "", false
	}
	return events.Ref{Kind: events.Kind(parts[2]), Namespace: parts[0], Name: parts[1]}, line[:at], true
}

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
