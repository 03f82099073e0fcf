package companion

import (
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Desired is how the cluster's companions should be. Its lists are in order.
type Desired struct {
	// Scope has the namespaces that they are about. Others' companions stay.
	Scope    events.Scope
	Services []DesiredService
	// Unused are the companions that are not wanted, and that no pool sends to.
	Unused []*events.Object
	// ManagesBooks is false if the address books are not this daemon's to read or
	// to delete. Otherwise Books are all that should exist.
	ManagesBooks bool
	Books        []Book
	// KeptParents are the invalid or paused parents, whose companions stay as
	// they are.
	KeptParents []events.Ref
	// Problems are those of StatefulSets.
	Problems []events.Problem
}

// DesiredService is a Service that should exist. Its ports have no node ports.
type DesiredService struct {
	events.Object
	// Live is the object of that name in the log, whoever made it, or nil.
	Live *events.Object
	// Concerned are the objects to tell if it cannot be made, the parent first.
	Concerned []events.Ref
	// Narrows says that it only takes unused ports away, which is a kind of deletion.
	Narrows bool
}

// Clash is the problem of an object whose companion's name is taken by an object
// that edgesync did not make.
func Clash(of, taken events.Ref) events.Problem {
	return model.CompanionConflict.Problem(of, "edgesync needs the name %q, but a %s that it did not make for this has it, "+
		"and is left alone; delete or rename that one", taken.Name, taken.Kind)
}

// Optional reports whether anybody's Service of that name will do in its place.
func (w *DesiredService) Optional() bool { return w.Service.Companion.Role == events.CompanionHeadless }

// Book is an address book: a ConfigMap that tells where each pod of a Service
// is reached.
type Book struct {
	events.Ref
	events.Companion
	// Entries has "" for a port that a pool serves, but has not yet said where.
	Entries map[string]string
}

// Data returns what the ConfigMap should have, given what it has. An address
// is not forgotten just because a pool is being relaunched.
func (b *Book) Data(old map[string]string) map[string]string {
	data := make(map[string]string, len(b.Entries))
	for key, value := range b.Entries {
		if value == "" {
			value = old[key]
		}
		if value != "" {
			data[key] = value
		}
	}
	return data
}
