package routing

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/internal/core/pattern"
)

// To go through all requests, a function is run on one of them while the Matcher
// notes each test that it makes of the host or the path. Every request with the
// same results would take the same way. Each result is then reversed in turn, and
// if some request has those results, the function is run on that one too.
//
// So nothing here knows what a rule or a line means, and Decide stays the only
// model. It must look at a host or a path only through Matcher.search.

// field is a part of a URL that is tested.
type field int

const (
	hostField field = iota
	pathField
)

// domains has the characters and the form of each field. They are those of a URL
// as a client sends it.
var domains = [...]struct{ alphabet, form string }{
	hostField: {"xabcdefghijklmnopqrstuvwyz0123456789-_.", `^[^.]+(\.[^.]+)*$`},
	pathField: {"xabcdefghijklmnopqrstuvwyz/0123456789-_.ABCDEFGHIJKLMNOPQRSTUVWXYZ~%;=&+,:@!$'()*[]\\^`{|}<>\"", `^/`},
}

const (
	// unnamedHost is the first that is tried of the hosts which no rule names.
	unnamedHost = "other.invalid"
	ipv4Address = `^((25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])\.){3}(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])$`

	// maxWork bounds the search for the requests of one host, or of all unnamed ones.
	maxWork = 20_000_000
)

// fieldTest is a test of one field.
type fieldTest struct {
	field field
	pattern.Test
}

// result is what a test gave.
type result struct {
	fieldTest
	passed bool
}

// exploration is the way through the requests for one host, or for all unnamed ones.
type exploration struct {
	finder *pattern.Finder
	visit  func(host, path string)
	// hostVaries is false if there is only one host.
	hostVaries bool
	// workLimit is the finder's Work at which to give up.
	workLimit int

	// pass and fail have, for each field, the results that the current request was
	// chosen for. known has both.
	pass, fail [2][]pattern.Test
	known      map[fieldTest]bool
	// values are the current request's fields, and fresh its other results.
	values [2]string
	fresh  []result

	// rewritten is set while tests are of a rewritten path. incomplete says that one
	// of those could not be put as a test of the request's.
	rewritten  *rewrittenPath
	incomplete bool
}

// note is called for each test. A host is tested with a final dot or a port
// after it, which is the same for all the hosts of an exploration.
func (e *exploration) note(f field, expression, text string, passed bool) {
	suffix, isOfField := strings.CutPrefix(text, e.values[f])
	test := fieldTest{f, pattern.Test{Pattern: expression, Suffix: suffix}}
	varies := f == pathField || e.hostVaries
	if origin := e.rewritten; origin != nil && f == pathField {
		test.Test = origin.test
		test.Pattern = expression
		isOfField = origin.isTail
		if !origin.isTail && !origin.constant {
			e.incomplete = true
		}
	}
	if varies && isOfField && !e.known[test] {
		e.known[test] = true
		e.fresh = append(e.fresh, result{test, passed})
	}
}

// explore visits a request, and then all others that have the results so far.
func (e *exploration) explore(values [2]string) error {
	e.values = values
	e.fresh = nil
	e.visit(values[hostField], values[pathField])
	fresh := e.fresh
	for _, r := range fresh {
		delete(e.known, r.fieldTest)
	}

	for _, r := range fresh {
		if e.finder.Work > e.workLimit {
			return pattern.ErrTooComplex
		}
		reversed := result{r.fieldTest, !r.passed}
		e.push(reversed)
		text, found, err := e.finder.Example(domains[r.field].alphabet, e.pass[r.field], e.fail[r.field])
		if found {
			other := values
			other[r.field] = text
			err = e.explore(other)
		}
		if err != nil {
			return err
		}
		e.pop(reversed)
		e.push(r)
	}
	for _, r := range slices.Backward(fresh) {
		e.pop(r)
	}
	return nil
}

func (e *exploration) list(r result) *[]pattern.Test {
	if r.passed {
		return &e.pass[r.field]
	}
	return &e.fail[r.field]
}

func (e *exploration) push(r result) {
	list := e.list(r)
	*list = append(*list, r.Test)
	e.known[r.fieldTest] = true
}

func (e *exploration) pop(r result) {
	list := e.list(r)
	*list = (*list)[:len(*list)-1]
	delete(e.known, r.fieldTest)
}

// requests are those with one scheme and port.
type requests struct {
	scheme Scheme
	port   int
	// named are the hosts that are gone through one by one.
	named map[string]bool
}

// hosts returns the named hosts in order, after "" for all others.
func (r requests) hosts() []string {
	if r.scheme == TCP {
		return []string{""}
	}
	return append([]string{""}, slices.Sorted(maps.Keys(r.named))...)
}

// root returns the first request for one of the hosts.
func (r requests) root(host string) URL {
	return URL{Scheme: r.scheme, Port: r.port, Host: cmp.Or(host, unnamedHost), Path: "/"}
}

// each calls visit with enough of the requests for a host to take it every way
// that it can go. The host is one of r.hosts.
func (m *Matcher) each(r requests, host string, visit func(URL)) error {
	if r.scheme == TCP {
		visit(URL{Scheme: TCP, Port: r.port})
		return nil
	}
	defer func() { m.exploring = nil }()
	for _, finalDot := range []string{"", "."} {
		e := &exploration{finder: &m.finder, hostVaries: host == "", workLimit: m.finder.Work + maxWork, known: map[fieldTest]bool{}}
		for f, domain := range domains {
			e.pass[f] = []pattern.Test{{Pattern: domain.form}}
		}
		e.visit = func(name, path string) {
			if e.hostVaries && r.named[name] {
				// The result of this test leads on to the other hosts.
				m.search(hostField, exactly(name), name)
				return
			}
			if e.hostVaries && r.scheme == HTTPS {
				m.search(hostField, ipv4Address, name+finalDot) // an address has no SNI
			}
			visit(URL{Scheme: r.scheme, Port: r.port, Host: name + finalDot, Path: path})
		}
		m.exploring = e
		first := r.root(host)
		if err := e.explore([2]string{hostField: first.Host, pathField: first.Path}); err != nil {
			return err
		}
		if e.incomplete {
			return pattern.ErrTooComplex
		}
	}
	return nil
}
