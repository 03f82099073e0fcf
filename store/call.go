package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/edgesync/edgesync/internal/backstage/seam"
)

// OnCall has [Store.Serve] hand each Call to answer, which may be
// called concurrently. It is set once, before Serve.
func (s storeSeam) OnCall(answer func(ctx context.Context, request []byte) ([]byte, error)) {
	s.onCall = answer
}

func (s *Store) serveCall(ctx context.Context, request []byte) ([]byte, error) {
	if s.onCall == nil {
		return nil, errors.New("it takes no commands")
	}
	return s.onCall(ctx, request)
}

// Call sends a request, which the store does not look into, to the process that
// holds the store. It gives ErrNoDaemon if there is none. If that process dies
// in mid-answer, its successor may get the request again.
func (r readerSeam) Call(ctx context.Context, request []byte) (answer []byte, err error) {
	daemon := dial(filepath.Dir(r.path))
	for deadline := time.Now().Add(handover); r.InUse(); time.Sleep(20 * time.Millisecond) {
		if err = daemon.call(ctx, callRoute, request, &answer); !errors.Is(err, errNoDaemon) {
			return answer, err
		}
		if time.Now().After(deadline) {
			return nil, r.wrap(errSilent)
		}
	}
	return nil, fmt.Errorf("%w on %s", seam.ErrNoDaemon, r.path)
}
