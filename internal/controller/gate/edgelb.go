package gate

import (
	"context"
	"time"
)

const (
	// pingEvery is also how long a ping may take.
	pingEvery = 5 * time.Second
	// steadyPings is how many in a row have to end alike for a verdict.
	steadyPings = 3
)

// Reach says whether this replica gets through to Edge-LB. It holds no write.
type Reach int

const (
	// Unsure is the verdict at first, and while the last pings disagree.
	Unsure Reach = iota
	// Reached means that the last few pings were answered.
	Reached
	// CutOff means that none of them was.
	CutOff
)

// WatchEdgeLB keeps State.Reach and State.Unreachable current until ctx ends,
// and then returns nil.
func (g *Gate) WatchEdgeLB(ctx context.Context, ping func(context.Context) error) error {
	ticker := time.NewTicker(pingEvery)
	defer ticker.Stop()
	var answered, missed int
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		reason := whyUnreachable(ctx, ping)
		if reason == "" {
			answered++
			missed = 0
		} else {
			answered = 0
			missed++
		}
		reach := Unsure
		switch {
		case answered >= steadyPings:
			reach = Reached
		case missed >= steadyPings:
			reach = CutOff
		}
		g.update(func() {
			g.state.Reach = reach
			g.state.Unreachable = reason
		})
	}
}

func whyUnreachable(ctx context.Context, ping func(context.Context) error) string {
	ctx, cancel := context.WithTimeout(ctx, pingEvery)
	defer cancel()
	err := ping(ctx)
	if err == nil {
		return ""
	}
	return "Edge-LB cannot be reached: " + err.Error()
}
