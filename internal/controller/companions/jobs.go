package companions

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/model"
)

func (r *Reconciler) serviceJobs(desired *companion.Desired, mayAct bool) (jobs []job) {
	unused := map[events.Ref]bool{}
	for _, seen := range desired.Unused {
		unused[seen.Ref] = true
		if !mayAct {
			continue // a pool that has not been read yet may send to it
		}
		jobs = append(jobs, job{
			ref: seen.Ref, goal: seen.UID, delay: deleteDelay,
			concerned: []events.Ref{seen.Ref},
			do: func(ctx context.Context) error {
				return r.logged(seen.Ref, "companion deleted", r.config.Client.RemoveService(ctx, seen))
			},
		})
	}
	for _, want := range desired.Services {
		// Another parent's companion of that name has to go first.
		mustWait := unused[want.Ref] || (want.Narrows && !mayAct)
		if mustWait || companion.InStep(want.Live, &want.Object) {
			continue
		}
		var delay time.Duration
		if want.Narrows {
			delay = deleteDelay
		}
		jobs = append(jobs, job{
			ref: want.Ref, goal: want, delay: delay, optional: want.Optional(), concerned: want.Concerned,
			do: func(ctx context.Context) error {
				wrote, err := r.config.Client.PutService(ctx, &want.Object)
				if !wrote {
					return err
				}
				return r.logged(want.Ref, "companion written", err)
			},
		})
	}
	return jobs
}

func (r *Reconciler) logged(ref events.Ref, what string, err error) error {
	if err == nil {
		r.config.Log.Info().Stringer("object", ref).Msg(what)
	}
	return err
}

// everyBook stands for all address books, in the job that lists them.
var everyBook = events.Ref{Kind: companion.KindConfigMap, Name: "*"}

func (r *Reconciler) bookJobs(desired *companion.Desired) (jobs []job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	parent := func(ref events.Ref, c events.Companion) events.Ref { return companion.Parent(ref.Namespace, c) }
	if r.books == nil || time.Since(r.listed) >= r.config.Resync {
		list := job{ref: everyBook, goal: r.listed, do: r.listBooks}
		for _, want := range desired.Books {
			list.concerned = append(list.concerned, parent(want.Ref, want.Companion))
		}
		return []job{list}
	}

	rest := maps.Clone(r.books)
	for _, want := range desired.Books {
		live := rest[want.Ref]
		delete(rest, want.Ref)
		if live.Companion == want.Companion && maps.Equal(live.Data, want.Data(live.Data)) {
			continue
		}
		jobs = append(jobs, job{
			ref: want.Ref, goal: want, concerned: []events.Ref{parent(want.Ref, want.Companion)},
			do: func(ctx context.Context) error {
				stored, err := r.config.Client.PutBook(ctx, &want)
				if err == nil {
					r.editBooks(func() { r.books[want.Ref] = stored })
				}
				return r.logged(want.Ref, "companion written", err)
			},
		})
	}
	for ref, live := range rest {
		if slices.Contains(desired.KeptParents, parent(ref, live.Companion)) || !model.InScope(desired.Scope, ref.Namespace) {
			continue
		}
		jobs = append(jobs, job{ref: ref, goal: live.Version, do: func(ctx context.Context) error {
			err := r.config.Client.DeleteCompanion(ctx, ref, live.UID, live.Version)
			if err == nil {
				r.editBooks(func() { delete(r.books, ref) })
			}
			return r.logged(ref, "companion deleted", err)
		}})
	}
	return jobs
}

func (r *Reconciler) listBooks(ctx context.Context) error {
	books, err := r.config.Client.Books(ctx)
	if err == nil {
		r.editBooks(func() {
			r.books = books
			r.listed = time.Now()
		})
	}
	return err
}

func (r *Reconciler) editBooks(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
	r.wake()
}

// Published reports whether a Service's address book is as it should be.
func (r *Reconciler) Published(parent events.Ref) bool {
	ref := companion.AddressesRef(parent)
	books := r.config.Desired().Books
	at := slices.IndexFunc(books, func(b companion.Book) bool { return b.Ref == ref })
	r.mu.Lock()
	defer r.mu.Unlock()
	live, exists := r.books[ref]
	return exists && at >= 0 && maps.Equal(live.Data, books[at].Entries)
}
