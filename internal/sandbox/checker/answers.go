package checker

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// httpRequest is one to a port of a pool that speaks HTTP.
type httpRequest struct {
	port       int
	host, path string
}

// URL returns the request as "why" takes it.
func (r httpRequest) URL() string { return fmt.Sprintf("http://%s:%d%s", r.host, r.port, r.path) }

// destination is the backend that gets a request, and its node port.
type destination struct {
	backend  string
	nodePort int
}

func (p *pool) destinationOf(r httpRequest) destination {
	f := p.frontendOn(r.port)
	if f == nil || f.protocol != "HTTP" {
		return destination{}
	}
	name := f.fallthru
	if i := slices.IndexFunc(f.rules, func(rule rule) bool { return rule.takesHost(r.host) && rule.takesPath(r.path) }); i >= 0 {
		name = f.rules[i].backend
	}
	return destination{name, p.backend(name).sendsTo()}
}

// rerouted returns some requests that two versions send to different places: one
// for each pair of those.
func (r requests) rerouted(a, b *pool) (found []httpRequest) {
	if same(a, b) {
		return nil
	}
	seen := map[[2]destination]bool{}
	for _, f := range slices.Concat(a.orEmpty().frontends, b.orEmpty().frontends) {
		for _, host := range r.hosts {
			for _, path := range r.paths {
				asked := httpRequest{f.port, host, path}
				pair := [2]destination{a.destinationOf(asked), b.destinationOf(asked)}
				if pair[0] != pair[1] && !seen[pair] {
					seen[pair] = true
					found = append(found, asked)
				}
			}
		}
	}
	return found[:min(len(found), 2)]
}

// Question asks a log where a request went at some time.
type Question struct {
	httpRequest
	Pool string
	Time time.Time
	// Observed says that the log has just observed a version which reroutes the
	// request. Otherwise the log's version is not the one that Edge-LB holds.
	Observed bool
}

// Questions returns those on which an answer can go wrong. While the log has the
// version that Edge-LB holds, and wrote it itself, there are none. Otherwise there
// is one for each stretch of time in which neither the log nor the pool changes.
func (s *Store) Questions() (questions []Question) {
	defer s.lock()()
	var objects []*Object
	for _, versions := range s.history {
		for _, v := range versions {
			if v.Object != nil {
				objects = append(objects, v.Object)
			}
		}
	}
	all := requestsFor(objects)
	for _, name := range slices.Sorted(maps.Keys(s.versions)) {
		questions = append(questions, s.questionsOn(name, all)...)
	}
	return questions
}

func (s *Store) questionsOn(name string, all requests) (questions []Question) {
	var instants []time.Time
	var logged []*record
	for _, r := range s.records {
		instants = append(instants, r.Time)
		if r.Pool != name || r.Live == nil {
			continue
		}
		if r.Type == "pool.observed" || r.Type == "pool.recorded" {
			for _, asked := range all.rerouted(lastPool(logged, r.Time), r.pool) {
				questions = append(questions, Question{asked, name, r.Time, true})
			}
		}
		logged = append(logged, r)
	}
	for _, h := range s.versions[name] {
		instants = append(instants, h.since)
	}
	slices.SortFunc(instants, time.Time.Compare)
	instants = slices.CompactFunc(instants, time.Time.Equal)

	rerouted := map[[2]*pool][]httpRequest{}
	for i := 1; i < len(instants); i++ {
		at := instants[i-1].Add(instants[i].Sub(instants[i-1]) / 2)
		if len(logged) == 0 || at.Before(logged[0].Time) {
			continue // the log does not follow the pool yet
		}
		pair := [2]*pool{lastPool(logged, at), s.heldAt(name, at).pool}
		if _, known := rerouted[pair]; !known {
			rerouted[pair] = all.rerouted(pair[0], pair[1])
		}
		if requests := rerouted[pair]; len(requests) > 0 {
			questions = append(questions, Question{requests[i%len(requests)], name, at, false})
		}
	}
	return questions
}

// lastPool returns the document of the last record up to a time.
func lastPool(records []*record, at time.Time) *pool {
	for _, r := range slices.Backward(records) {
		if !r.Time.After(at) {
			return r.pool
		}
	}
	return nil
}

func (c *Checker) heldAt(name string, at time.Time) held {
	for _, h := range slices.Backward(c.versions[name]) {
		if !h.since.After(at) {
			return h
		}
	}
	return held{}
}

// answer is what "why" says of one pool.
type answer struct {
	Outcome, Step, Backend string
	Owner                  Ref
	NodePort               int
	Servers                []string
	Unsure, Lag            *struct{}
	Since                  *struct {
		Seq                    int
		AtLeast                string
		Observed, AuthorUnsure bool
		Leaders                []string
		Cause                  *struct {
			Owner Ref
			Seq   int
		}
	}
}

// Answers says what "why" has answered, in JSON.
func (s *Store) Answers(q Question, text []byte) {
	defer s.lock()()
	var a answer
	problem := ""
	if err := json.Unmarshal(text, &a); err != nil {
		problem = err.Error()
	} else if q.Observed {
		problem = s.wrongCause(q, &a)
	} else {
		problem = s.wrongDestination(q, &a)
	}
	if problem != "" {
		s.note(broken(TrueOrUnsure, "%s is asked for %s in pool %q at %s; %s, but it answers %s",
			s.daemon.name, q.URL(), q.Pool, q.Time.UTC().Format("04:05.000"), problem, encode(a)))
	}
}

func (s *Store) wrongDestination(q Question, a *answer) string {
	live := s.heldAt(q.Pool, q.Time).pool
	want := live.destinationOf(q.httpRequest)
	if f := live.frontendOn(q.port); f != nil && f.protocol == "TCP" && a.Backend != "" {
		want = destination{f.fallthru, live.backend(f.fallthru).sendsTo()} // it passes HTTP on like anything else
	}
	// Lines, which the checker does not read here, answer such a request themselves.
	byLine := a.Outcome == "redirected" || a.Backend == "" && a.Step != ""
	// Another cluster's backend is given by its servers.
	samePort := a.NodePort == want.nodePort || len(a.Servers) > 0 && strings.HasSuffix(a.Servers[0], fmt.Sprint("port ", want.nodePort))
	right := a.Backend == want.backend && (a.Outcome != "forwarded" || samePort)
	if right || byLine || a.Unsure != nil || a.Lag != nil || s.leftNoTrace(q) {
		return ""
	}
	return fmt.Sprintf("Edge-LB sends it to %v", want)
}

// leftNoTrace reports whether the request's route is not one that this cluster's
// objects asked for then, and the log's next version does not show it either.
func (s *Store) leftNoTrace(q Question) bool {
	changes := s.reroutes(q, time.Time{}, q.Time)
	if len(changes) == 0 {
		return false
	}
	last := changes[len(changes)-1]
	if s.wrote(last) && !last.write.intent.Probe && !last.write.late {
		return false
	}
	next := slices.IndexFunc(s.records, func(r *record) bool { return r.Pool == q.Pool && r.Live != nil && r.Time.After(q.Time) })
	return next < 0 || s.records[next].pool.destinationOf(q.httpRequest) != last.destinationOf(q.httpRequest)
}

func (s *Store) wrote(h held) bool { return h.write != nil && h.write.Cluster == s.Cluster }

// reroutes returns the versions in a stretch of time that sent a request elsewhere.
func (c *Checker) reroutes(q Question, from, to time.Time) (changes []held) {
	var before *pool
	for _, h := range c.versions[q.Pool] {
		if !h.since.Before(from) && !h.since.After(to) && h.destinationOf(q.httpRequest) != before.destinationOf(q.httpRequest) {
			changes = append(changes, h)
		}
		before = h.pool
	}
	return changes
}

// wrongCause holds the author and the cause of an observed change against those
// who rerouted the request since Edge-LB held the log's version before it.
func (s *Store) wrongCause(q Question, a *answer) string {
	since := a.Since
	if since == nil || since.AtLeast != "" || since.AuthorUnsure || !s.records[since.Seq-1].Time.Equal(q.Time) {
		return ""
	}
	var from time.Time
	for _, r := range s.records[:since.Seq-1] {
		for _, h := range s.versions[q.Pool] {
			if r.Pool == q.Pool && r.Live != nil && same(h.pool, r.pool) && !h.since.After(r.Time) {
				from = h.since.Add(1)
			}
		}
	}
	changes := s.reroutes(q, from, q.Time)
	if since.Observed {
		// A rule of the cluster's that came and went between two reads can have hidden
		// another's change to the backend that both of them show.
		_, ours := s.target(a.Backend)
		isOthersBackend := a.Backend != "" && !ours && s.heldAt(q.Pool, from).destinationOf(q.httpRequest).backend == a.Backend
		if !isOthersBackend && !slices.ContainsFunc(changes, func(h held) bool { return !s.wrote(h) }) {
			return "only this cluster's daemons have rerouted it"
		}
		return ""
	}
	changes = slices.DeleteFunc(changes, func(h held) bool { return !s.wrote(h) })
	// A write also reroutes a request if it overwrites an edit that had just done the same.
	for _, h := range s.versions[q.Pool] {
		inTime := !h.since.Before(from) && !h.since.After(q.Time)
		if inTime && s.wrote(h) && h.destinationOf(q.httpRequest) != h.write.from.destinationOf(q.httpRequest) {
			changes = append(changes, h)
		}
	}
	byNamed := func(h held) bool { return len(since.Leaders) == 0 || slices.Contains(since.Leaders, h.write.name) }
	// An Ingress that was tainted while it had the better claim is in no write.
	rivalGaveWay := since.Cause != nil && since.Cause.Owner == a.Owner && s.records[since.Cause.Seq-1].Type == "owner.tainted"
	// Of several writes that are seen as one, an earlier may have added the rule
	// that a later lets take the request.
	forNamed := func(h held) bool {
		if !s.wrote(h) || h.since.Before(from) || h.since.After(q.Time) {
			return false
		}
		return since.Cause == nil || slices.ContainsFunc(h.write.intent.Causes, func(c cause) bool { return c.Owner == since.Cause.Owner })
	}
	// A frontend's line, which the checker does not read here, comes before any rule.
	byOwnersLine := a.Step == "frontend-line" && since.Cause != nil && since.Cause.Owner == a.Owner
	switch {
	case len(changes) == 0 && s.removalWasDue(q, since.Seq):
		return ""
	case len(changes) == 0 && byOwnersLine && slices.ContainsFunc(s.versions[q.Pool], forNamed):
		return ""
	case len(changes) == 0:
		return "none of this cluster's daemons has rerouted it"
	case !slices.ContainsFunc(changes, byNamed):
		return changes[0].write.name + " has rerouted it"
	case !rivalGaveWay && !slices.ContainsFunc(s.versions[q.Pool], forNamed):
		return fmt.Sprintf("the write was for %v", changes[0].write.intent.Causes)
	}
	return ""
}

// removalWasDue reports whether the version at seq lacks every entry of the owner
// that had the request, and the log had that owner as one to remove. No log can
// tell a hand edit that does this from another replica's write.
func (s *Store) removalWasDue(q Question, seq int) bool {
	const replicaLag = 2 * time.Second
	var before *pool
	known := 0
	for _, r := range s.records {
		if r.Seq < seq && r.Pool == q.Pool && r.Live != nil {
			before = r.pool
		}
		if !r.Time.After(q.Time.Add(replicaLag)) {
			known = r.Seq
		}
	}
	had, ours := s.target(before.destinationOf(q.httpRequest).backend)
	remains := slices.ContainsFunc(s.entries(s.records[seq-1].pool), func(e entry) bool { return e.owner == had.owner })
	if !ours || remains {
		return false
	}
	st := s.fold(known)
	return st.known[had.owner] && !st.objects[had.owner].owns() && st.staying[had.owner] == ""
}
