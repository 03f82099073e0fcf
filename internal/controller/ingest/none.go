package ingest

import (
	"context"
	"errors"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/gate"
)

// noSource is the Source of a daemon that only records pools. It has no objects,
// so its view is always fresh.
type noSource struct{ gate *gate.Gate }

func (s noSource) Run(ctx context.Context) error {
	s.gate.SetView(true, "")
	<-ctx.Done()
	return nil
}

func (noSource) Recheck() {}

func (noSource) Flush(context.Context) error { return nil }

func (noSource) CatchUp(context.Context, events.Ref) (bool, error) { return false, nil }

func (noSource) ServicesWithNodePorts(context.Context, []int, ...events.Ref) ([]events.Object, error) {
	return nil, nil
}

func (noSource) View() (fresh bool, reason string) { return true, "" }

func (noSource) KeyPair(context.Context, events.Ref, string) ([]byte, error) {
	return nil, errors.New("--record-only reads no Secrets")
}
