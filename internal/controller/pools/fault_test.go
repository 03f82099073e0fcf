package pools_test

import (
	"slices"
	"testing"
	"time"
)

func TestPassingRefusalIsNotHeldAgainstThePoolForEver(t *testing.T) {
	for byProxy, hiccups := range map[bool]int{false: 3, true: 1} {
		r := newRig(t, byProxy)
		r.Apply(site(0, "/x", "a"), site(1, "/x", "a"))
		r.sync()
		r.Apply(site(0, "/y", "b"), site(1, "/poison", "b"))
		if byProxy {
			r.check = func() { r.hiccups, hiccups = hiccups, 0 }
		} else {
			r.hiccups = hiccups
		}
		r.sync()
		r.resume()
		if len(r.tainted()) > 0 || !r.blamesUnmanaged() {
			t.Fatalf("by proxy %t: at first %q are tainted, and the problems are %v", byProxy, r.tainted(), r.problems)
		}
		r.Now = r.Now.Add(10 * time.Minute)
		r.resume()
		if r.Route(80, "h0.test/") != "s00:b" || !slices.Equal(r.tainted(), []string{"s01"}) || r.blamesUnmanaged() {
			t.Errorf("by proxy %t: %q are tainted, and the problems are %v", byProxy, r.tainted(), r.problems)
		}
	}
}
