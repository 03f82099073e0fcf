package checker

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Daemon is one run of a daemon on a store.
type Daemon struct {
	*Store
	name string
	// lost is when it started, or last lost a watch. listed has the kinds that it
	// has listed since.
	lost   time.Time
	listed map[string]bool
	// read has the last answer about each pool that no write has followed.
	read map[string]reading
	// agrees says that the pools are as its predecessor wanted them.
	agrees bool
}

type reading struct {
	*pool
	at time.Time
}

// watchedKinds are those that a fresh view needs.
var watchedKinds = []string{"Ingress", "Secret", "Service"}

// Daemon starts a run, under the name that it has in the Lease.
func (s *Store) Daemon(name string) *Daemon {
	defer s.lock()()
	s.daemon = &Daemon{Store: s, name: name, lost: time.Now(), listed: map[string]bool{}, read: map[string]reading{}}
	return s.daemon
}

// Succeeds says that the daemon finds pools which another one, with the same
// objects in view, was content with.
func (d *Daemon) Succeeds() {
	defer d.lock()()
	d.agrees = true
}

// Listed says that the daemon has got all objects of a kind.
func (d *Daemon) Listed(kind string) {
	defer d.lock()()
	d.listed[kind] = true
}

// LostWatch says that the daemon has been told of a watch's failure.
func (d *Daemon) LostWatch() {
	defer d.lock()()
	d.lost = time.Now()
	clear(d.listed)
}

// Read says that the daemon has got a pool, or with no document a 404.
func (d *Daemon) Read(name string, document []byte) {
	defer d.lock()()
	d.read[name] = reading{d.parse(string(document)), time.Now()}
}

// Logged says that a record, in JSON, is durable.
func (d *Daemon) Logged(text []byte) {
	defer d.lock()()
	r, v := d.append(string(text))
	d.note(v)
	if r != nil {
		d.note(d.checkView(r))
	}
}

// checkView holds what the log says of the cluster against what that had.
func (d *Daemon) checkView(r *record) *Violation {
	switch r.Type {
	case "object.deleted":
		versions := d.history[r.Object.Ref]
		first := slices.IndexFunc(versions, func(v version) bool { return v.Object != nil && v.UID == r.Object.UID })
		if first >= 0 && !slices.ContainsFunc(versions[first:], func(v version) bool { return v.Object == nil || v.UID != r.Object.UID }) {
			return broken(FreshView, "record %d has %s deleted, which it never was", r.Seq, r.Object.Ref)
		}
	case "view.synced":
		state := d.fold(r.Seq)
		for _, ref := range slices.SortedFunc(maps.Keys(d.history), Ref.Compare) {
			// A watch that was lost at this very moment has not been noticed yet.
			if r.Time.After(d.lost) && !d.isOrWas(state.objects[ref], ref, func(v version) bool { return v.since.Before(d.lost) }) {
				return broken(FreshView, "record %d calls the view fresh, but %s is logged as it was before the view was lost", r.Seq, ref)
			}
		}
	}
	return nil
}

// Shows says that the daemon has put out a line of text.
func (d *Daemon) Shows(where, line string) {
	defer d.lock()()
	d.note(d.checkShown(where, line))
}

// Keeps says that some bytes are in a file or an object of the daemon's.
func (c *Checker) Keeps(where string, data []byte) {
	defer c.lock()()
	c.note(c.checkSecrets(where, string(data)))
}

func (c *Checker) checkSecrets(where, text string) *Violation {
	for _, secret := range c.secrets {
		if strings.Contains(text, secret) {
			return broken(NoSecrets, "%s has the secret that starts with %.6q", where, secret)
		}
	}
	return nil
}

func (c *Checker) checkShown(where, line string) *Violation {
	if strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return broken(TextStaysText, "%s has a character that a terminal would act on: %.300q", where, line)
	}
	return c.checkSecrets(where, line)
}

// Uploads says that the daemon is sending a certificate to the secret store.
func (d *Daemon) Uploads(path string) {
	defer d.lock()()
	d.uploads[path] = true
	named := slices.ContainsFunc(d.records, func(r *record) bool {
		return r.Type == "secret.uploading" && r.Stored.Path == path || r.pool != nil && slices.Contains(r.pool.secrets, path)
	})
	if !named {
		d.note(broken(LogFirst, "%s uploads %s, which its log does not tell of", d.name, path))
	}
}
