package replica

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/internal/source/kube"
)

// startingServer refuses everything until it is up.
type startingServer struct {
	ConfigMap
	up   bool
	data map[string]string
}

func (s *startingServer) Read(context.Context) (map[string]string, error) {
	if !s.up {
		return nil, kube.ErrForbidden
	}
	return s.data, nil
}

func (s *startingServer) Follow(ctx context.Context, _ time.Duration, see func(map[string]string) error) error {
	data, err := s.Read(ctx)
	if err != nil {
		return err
	}
	return see(data)
}

func TestRefusalByAStartingServerHidesNoPin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &startingServer{data: map[string]string{}}
		if err := put(server.data, rollback("1", "web", time.Now(), ""), time.Now()); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		b, pinned := newTestFeed(t, server), false
		b.config.Flush = func(context.Context) error { server.up = true; return nil }
		b.config.OnRead = func(err error) {
			if err == nil {
				pinned = b.pin("web") != nil
			}
		}
		if err := b.Run(ctx); err != nil || !pinned {
			t.Errorf("when writes were let go, the pool was pinned: %t (%v)", pinned, err)
		}
	})
}
