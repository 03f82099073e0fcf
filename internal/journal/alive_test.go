package journal_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

func TestAliveNeedsTheFoldTheAppendsAndTheFile(t *testing.T) {
	s, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	j, err := journal.Open(s)
	if err != nil {
		t.Fatal(err)
	}

	// hang stands for a part that is stuck, until alive is seen to wait for it.
	answers := make(chan error, 2)
	hang := func(part string) {
		go func() { answers <- j.Alive() }()
		for !waitsForLock("(*Journal).Alive") {
			if len(answers) > 0 {
				t.Errorf("alive does not wait for %s", part)
				return
			}
			runtime.Gosched()
		}
	}
	j.Read(func(*projector.State) { hang("the fold") })
	if err := <-answers; err != nil {
		t.Error(err)
	}
	hangOnce := sync.OnceFunc(func() { hang("an append") })
	j.Subscribe(func([]events.Event, projector.Changes) { hangOnce() })
	if _, err := j.Append(nil, events.Event{Type: events.DaemonStopped}); err != nil {
		t.Fatal(err)
	}
	if err := <-answers; err != nil {
		t.Error(err)
	}

	// A compaction asks its context as it reads, and alive must not wait for that.
	last, err := j.Append(nil, events.Event{Type: events.DaemonStopped})
	if err != nil {
		t.Fatal(err)
	}
	cut, err := journal.Cut(t.Context(), s.Reader, last)
	if err != nil {
		t.Fatal(err)
	}
	during := errors.New("the compaction never asked")
	if _, err := s.Compact(watched{t.Context(), sync.OnceFunc(func() { during = j.Alive() })}, cut); err != nil || during != nil {
		t.Errorf("the compaction gives %v, and alive meanwhile %v", err, during)
	}

	s.Close()
	if j.Alive() == nil {
		t.Error("alive does without the file")
	}
}

// watched is a context that tells when it is asked whether it has ended.
type watched struct {
	context.Context
	asked func()
}

func (w watched) Err() error {
	w.asked()
	return w.Context.Err()
}

func waitsForLock(function string) bool {
	stacks := make([]byte, 1<<20)
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		if strings.Contains(stack, "[sync.Mutex.Lock") && strings.Contains(stack, function) {
			return true
		}
	}
	return false
}
