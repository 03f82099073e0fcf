package sync

import (
	"testing"
	"time"
)

func TestNoResyncDoesNotListWithoutAPause(t *testing.T) {
	for given, want := range map[time.Duration]time.Duration{0: 2 * time.Minute, -1: 2 * time.Minute, time.Second: time.Second} {
		if got := New(Config{Resync: given}).config.Resync; got != want {
			t.Errorf("a Resync of %s gives %s, want %s", given, got, want)
		}
	}
}
