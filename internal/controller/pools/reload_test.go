package pools_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/core/model"
)

func TestInstancesThatStopFetchingTaintNobody(t *testing.T) {
	for writes := range 2 { // that they still load
		r := newRig(t, true)
		r.Apply(site(0, "/x", "a"), site(1, "/x", "a"))
		r.sync()
		r.deaf = true
		if writes > 0 {
			r.Apply(site(1, "/poison", "a"))
			r.deaf, r.check = false, func() { r.deaf = r.deaf || !strings.Contains(r.Text("web"), "poison") }
		}
		r.Apply(site(0, "/y", "b"))
		r.sync()
		if len(r.tainted()) > 0 || !r.blamesUnmanaged() {
			t.Errorf("deaf after %d back-outs: %q are tainted, and the problems are %v", writes, r.tainted(), r.problems)
		}
	}
}

func TestMarkOfABackOutGoesWithTheNextWrite(t *testing.T) {
	r := newRig(t, true)
	r.Put(handMade)
	r.Apply(site(0, "/x", "a"))
	r.sync()
	r.Apply(site(0, "/poison", "b"))
	r.sync()
	marked := func() (names []string) {
		for _, b := range r.Pool("web").HAProxy.Backends {
			if slices.ContainsFunc(b.MiscStrs, func(line string) bool { return !model.IsForwardingLine(line) }) {
				names = append(names, b.Name)
			}
		}
		return names
	}
	if !slices.Equal(marked(), []string{"c:ns:s00:a:80"}) || r.sync() > 0 {
		t.Errorf("after a back-out, %q have lines", marked())
	}
	r.Apply(site(1, "/x", "a"))
	if writes := r.sync(); writes != 1 || len(marked()) > 0 {
		t.Errorf("after %d more writes, %q have lines", writes, marked())
	}
}
