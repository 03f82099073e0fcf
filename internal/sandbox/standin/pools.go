package standin

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"text/template"
	"time"
)

// A pool is a stored pool and what has become of it. Server.mu guards it.
type pool struct {
	name    string
	created time.Time
	stored  []byte
	doc     *document // nil for a V1 pool
	custom  *customTemplate
	quirks  map[int]Quirk // by instance; replaced, never changed

	launch   int // goes up with each relaunch
	wanted   int // goes up with each change
	reached  int // the value of wanted that outcome reflects
	outcome  outcome
	wake     chan struct{}
	unlisted chan struct{} // closed on deletion
}

type customTemplate struct {
	source string
	parsed *template.Template
}

// A revision is a valid pool in the form in which it is stored.
type revision struct {
	stored []byte
	doc    *document
}

// admit validates a submission against the pool that it would replace.
func (s *Server) admit(sub *submission) (revision, *apiError) {
	if err := sub.sent.validate(); err != nil {
		return revision{}, errorf(http.StatusBadRequest, "%v", err)
	}
	if old, ok := s.snapshot(sub.sent.Name); ok && old.namespace() != sub.sent.Namespace {
		return revision{}, errorf(http.StatusBadRequest,
			"the namespace cannot change from %q to %q", old.namespace(), sub.sent.Namespace)
	}
	stored := form{defaults: true}.encode(sub.tree)
	doc := parseDocument(stored)
	if s.options().KeepUnknownFields {
		stored = form{defaults: true, unknown: true}.encode(sub.tree)
	}
	return revision{stored, doc}, nil
}

func (p *pool) namespace() string {
	if p.doc == nil {
		return defaultNamespace
	}
	return p.doc.Namespace
}

// snapshot copies a pool of either API version, to be read without the lock.
func (s *Server) snapshot(name string) (pool, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p, ok := s.pools[name]; ok {
		return *p, true
	}
	return pool{}, false
}

// snapshots copies every pool, sorted by name.
func (s *Server) snapshots() []pool {
	s.mu.Lock()
	defer s.mu.Unlock()
	var pools []pool
	for _, name := range slices.Sorted(maps.Keys(s.pools)) {
		pools = append(pools, *s.pools[name])
	}
	return pools
}

// zooKeeperLimit is the most that one node holds by default.
const zooKeeperLimit = 1 << 20

// store creates or replaces a pool. The caller holds s.mu.
func (s *Server) store(rev revision) (relaunched bool, _ *apiError) {
	name := rev.doc.Name
	if limit := cmp.Or(s.opts.StorageLimit, zooKeeperLimit); limit > 0 {
		size := len(rev.stored)
		for _, other := range s.pools {
			if other.name != name {
				size += len(other.stored)
			}
		}
		if size > limit {
			return false, errorf(http.StatusInternalServerError, "all pools would take %d bytes of %d", size, limit)
		}
	}
	p := s.pools[name]
	if p == nil || p.doc == nil {
		p = &pool{name: name, created: time.Now(), wake: make(chan struct{}, 1), unlisted: make(chan struct{})}
		s.pools[name] = p
		s.startScheduler(p)
	} else if relaunched = p.doc.launchKey() != rev.doc.launchKey(); relaunched {
		p.launch++
		s.relaunches[name]++
	}
	p.stored, p.doc = rev.stored, rev.doc
	p.changed()
	return relaunched, nil
}

// remove deletes a pool, if there is one. The caller holds s.mu.
func (s *Server) remove(name string) bool {
	p, ok := s.pools[name]
	if !ok {
		return false
	}
	delete(s.pools, name)
	s.deleted[name] = time.Now()
	if p.doc != nil {
		p.wanted++
		close(p.unlisted)
	}
	return true
}

// Put creates or replaces a pool as an operator would by hand. The document is
// validated and defaulted, and may relaunch the pool, but it meets no fault,
// hook or lock and is not among Writes.
func (s *Server) Put(doc []byte) error {
	sub, err := decode(doc)
	if err != nil {
		return fmt.Errorf("put pool: %w", err)
	}
	if len(sub.nulls) > 0 {
		return fmt.Errorf("put pool %q: %w", sub.sent.Name, sub.crash())
	}
	rev, err := s.admit(sub)
	if err == nil {
		s.locked(func() { _, err = s.store(rev) })
	}
	if err != nil {
		return fmt.Errorf("put pool %q: %w", sub.sent.Name, err)
	}
	return nil
}

// Delete removes a pool as an operator would by hand, and reports whether
// there was one.
func (s *Server) Delete(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.remove(name)
}

// AddV1Pool adds a pool of the old API, in place of any of that name. The V2
// routes do not list or return it, yet POST conflicts with it, PUT overwrites
// it and DELETE removes it. It runs no proxy.
func (s *Server) AddV1Pool(name string) {
	stored := mustMarshal(struct {
		APIVersion string `json:"apiVersion"`
		Name       string `json:"name"`
		Namespace  string `json:"namespace"`
		Count      int    `json:"count"`
	}{"V1", name, defaultNamespace, 1})
	s.PutV1(name, stored)
}

// PutV1 is [Server.AddV1Pool] with a document, which is stored unchecked.
func (s *Server) PutV1(name string, stored []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(name)
	s.pools[name] = &pool{name: name, created: time.Now(), stored: stored}
}

// Pool returns a pool's stored JSON, with its keys sorted. That of a V1 pool
// has "apiVersion": "V1".
func (s *Server) Pool(name string) ([]byte, bool) {
	p, ok := s.snapshot(name)
	return bytes.Clone(p.stored), ok
}

// PoolNames returns the names of all pools, V1 included, sorted.
func (s *Server) PoolNames() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.pools))
}

// Relaunches counts the changes, by API or by hand, that restarted the
// instances of a pool of this name. Creating a pool is not one.
func (s *Server) Relaunches(pool string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.relaunches[pool]
}
