// Package wait keeps waits that count from a logged time from being drawn out
// by a clock that has stepped back.
package wait

import (
	"maps"
	"sync"
	"time"
)

// memory is how long a time is remembered once the clock has passed it again.
const memory = 24 * time.Hour

// Past places logged times in the past. The zero value is ready, and safe for
// concurrent use.
type Past struct {
	mu    sync.Mutex
	ahead map[time.Time]time.Time
	swept time.Time
}

// Of returns t, unless that is or once was ahead of now. It then returns the
// moment at which it first saw t, so that a wait begins again but is never cut.
func (p *Past) Of(t, now time.Time) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.swept) > memory {
		maps.DeleteFunc(p.ahead, func(logged, _ time.Time) bool { return now.Sub(logged) > memory })
		p.swept = now
	}
	key := t.UTC()
	if seen, ok := p.ahead[key]; ok {
		return seen
	}
	if !t.After(now) {
		return t
	}
	if p.ahead == nil {
		p.ahead = map[time.Time]time.Time{}
	}
	p.ahead[key] = now
	return now
}
