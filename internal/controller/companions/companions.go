// Package companions makes a cluster's companions what the log wants them to be.
package companions

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/source/watch"
)

// Config holds a Reconciler's parts.
type Config struct {
	Journal *journal.Journal
	Gate    *gate.Gate
	Cluster *kube.Client
	Watch   *watch.Cluster
	// ChecksRollouts says that each revision gets a verdict from its instances.
	ChecksRollouts bool
	Resync         time.Duration
	Log            zerolog.Logger
}

// New returns a Reconciler that does nothing until Run.
func New(config Config) *Reconciler {
	work := func(s *projector.State) companion.Desired { return s.CompanionWork(config.ChecksRollouts) }
	r := newReconciler(parts{
		Client:     config.Cluster,
		Desired:    func() companion.Desired { return journal.Ask(config.Journal, work) },
		MayWrite:   func() bool { return config.Gate.State().MayWrite() },
		MayAct:     func() bool { return config.Gate.State().MayAct() },
		OnProblems: func(...events.Ref) {},
		Resync:     config.Resync,
		Log:        config.Log,
	})
	config.Journal.Subscribe(func([]events.Event, projector.Changes) { r.wake() })
	config.Gate.Subscribe(r.wake)
	config.Watch.OnStatus(r.seen)
	return r
}

// OnProblems has f told of the objects whose Problems change. Call it before Run.
func (r *Reconciler) OnProblems(f func(...events.Ref)) { r.config.OnProblems = f }
