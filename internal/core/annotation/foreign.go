package annotation

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
)

// IgnoreKey lists other controllers' keys, and fields of a Service, that are to
// be passed over.
const IgnoreKey = Prefix + "ignore-annotations"

// entry is an annotation of another controller that asks for something.
type entry struct {
	key, value string
	row        *row
}

// word returns the value as keywords are compared.
func (e entry) word() string { return keyword(e.value) }

func words(text string) []string { return strings.Fields(text) }

// matchesAny reports whether a key in normal form fits one of a row's names.
func matchesAny(names []string, key string) bool {
	_, name := splitKey(key)
	return slices.ContainsFunc(names, func(pattern string) bool {
		subject := name
		if strings.Contains(pattern, "/") {
			subject = key
		}
		matched, _ := path.Match(pattern, subject) // a test checks the patterns
		return matched
	})
}

// splitKey returns an empty domain for a key without a /.
func splitKey(key string) (domain, name string) {
	domain, name, found := strings.Cut(key, "/")
	if !found {
		return "", key
	}
	return domain, name
}

// lookUp returns a key's row, or nil if no known controller reads the key.
func lookUp(key string) (*row, place) {
	key = strings.ReplaceAll(strings.ToLower(key), "_", "-")
	reader := slices.IndexFunc(controllers, func(c controller) bool { return matchesAny(c.keys, key) })
	if reader < 0 {
		return nil, 0
	}
	i := slices.IndexFunc(rows, func(r row) bool { return matchesAny(r.names, key) })
	if i < 0 {
		return nil, 0 // a second / in it, which Kubernetes refuses
	}
	return &rows[i], controllers[reader].places
}

// foreignEntry returns false unless an annotation is another controller's and
// asks for something in one of these places.
func foreignEntry(key, value string, at place) (entry, bool) {
	if isRead(key) {
		return entry{}, false
	}
	r, places := lookUp(key)
	if r == nil || r.treatment == silent {
		return entry{}, false
	}
	e := entry{key: key, value: trim(value), row: r}
	idle := r.idle
	if idle == nil {
		idle = switchedOff
	}
	if e.value == "" || slices.Contains(idle, e.word()) {
		return entry{}, false
	}
	restricts := r.treatment == guard || r.restricts
	published := at&(onIngress|onBalancer) != 0
	if restricts && published {
		return e, true
	}
	return e, places&at != 0
}

// foreign reads other controllers' annotations, once our own have been read.
func (p *parser) foreign(at place) {
	var guards []entry
	for _, key := range slices.Sorted(maps.Keys(p.obj.Annotations)) {
		e, asks := foreignEntry(key, p.obj.Annotations[key], at)
		if !asks || p.ignores(key) || p.isSuperseded(e) {
			continue
		}
		switch e.row.treatment {
		case honoured:
			e.row.read(p, e)
		case warned:
			if !p.rewritesNothing(e) {
				p.skip(e, "")
			}
		case refused:
			p.report.fail("%s cannot be honoured: %s, or list the key in %s", quoteKey(key), e.row.advice, IgnoreKey)
		case guard:
			guards = append(guards, e)
		}
	}
	p.refuseGuards(guards)
	p.applyDenyLists()
}

// isSuperseded reports whether the annotation of ours that does the same is set.
func (p *parser) isSuperseded(e entry) bool {
	if e.row.merges && p.ingress == nil {
		return false
	}
	published := cmp.Or(p.ingress, p.obj)
	return e.row.ours != "" && trim(published.Annotations[e.row.ours]) != ""
}

// rootTarget is a rewrite target that may change nothing.
const rootTarget = "/"

func (p *parser) rewritesNothing(e entry) bool {
	return e.value == rootTarget && strings.HasSuffix(e.key, "/rewrite-target") && ShapeOf(p.obj).OnlyRoot
}

func (p *parser) refuseGuards(guards []entry) {
	if len(guards) == 0 {
		return
	}
	var keys []string
	var advice string
	for _, e := range guards {
		keys = append(keys, e.key)
		if e.row.advice != "" {
			advice = " (" + e.row.advice + ")"
		}
	}
	p.cfg.Guards = append(p.cfg.Guards, keys...)
	p.report.fail("edgesync cannot apply %s, which may restrict access; protect it in another way%s, then remove each key or list it in %s",
		KeyList(keys), advice, IgnoreKey)
}

// skip notes a key that has no effect. Without advice, its row gives some.
func (p *parser) skip(e entry, advice string) {
	switch {
	case advice != "", e.row.ours == "":
	case e.row.serviceAdvice != "" && p.obj.Service != nil && p.ingress == nil:
		advice = e.row.serviceAdvice
	case p.ingress != nil:
		advice = "use " + e.row.ours + " on the Ingress"
	default:
		advice = "use " + e.row.ours
	}
	p.cfg.Skipped = append(p.cfg.Skipped, Skipped{Key: e.key, Advice: cmp.Or(advice, e.row.advice)})
}

// readIgnored adds what an object lists in IgnoreKey.
func (p *parser) readIgnored(obj *events.Object) {
	for _, item := range listItems(obj.Annotations[IgnoreKey]) {
		p.ignored = append(p.ignored, words(item)...)
	}
}

func (p *parser) ignores(key string) bool { return indexFold(p.ignored, key) >= 0 }

// reviewIgnored warns of entries of IgnoreKey that have no effect.
func (p *parser) reviewIgnored() {
	for _, key := range p.ignored {
		switch {
		case isRead(key), key == sourceRangesField:
			p.report.warn("%s: %s is edgesync's own, and still counts; take it off the list", IgnoreKey, quoteKey(key))
		case strings.Contains(key, "*"):
			p.report.warn("%s: %s matches nothing; name each key in full", IgnoreKey, quoteKey(key))
		}
	}
}

// Shape is all that Parse reads of an Ingress's spec.
type Shape struct {
	TLS bool
	// OnlyRoot says that it has no path but "/".
	OnlyRoot bool
}

// ShapeOf returns the zero Shape for any other kind.
func ShapeOf(obj *events.Object) Shape {
	if obj.Ingress == nil {
		return Shape{}
	}
	shape := Shape{TLS: len(obj.Ingress.TLS) > 0, OnlyRoot: true}
	for _, rule := range obj.Ingress.Rules {
		if slices.ContainsFunc(rule.Paths, func(p events.Path) bool { return p.Path != "" && p.Path != "/" }) {
			shape.OnlyRoot = false
		}
	}
	return shape
}

// ParseBackend reads what other controllers would read from a Service that an
// Ingress sends to on these ports. It sets only BackendTLS, Traffic.Balance,
// the source ranges, Guards and Skipped.
func ParseBackend(service, ingress *events.Object, ports ...events.ServicePort) (Config, error) {
	p := parser{obj: service, ingress: ingress, report: new(report)}
	p.readIgnored(ingress)
	p.readIgnored(service)
	p.foreign(onBackend)
	p.backendFields(ports)
	return p.cfg, p.report.err()
}
