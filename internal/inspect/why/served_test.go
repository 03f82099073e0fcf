package why

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

const (
	checkout = "http://shop.example/checkout"
	unsure   = "cannot be told for sure"
)

var storefront = scene.Ingress("storefront", "shop.example /checkout b")

// expectFirstLine asks at a sequence, or now if that is 0.
func (s shop) expectFirstLine(seq events.Seq, url string, parts ...string) {
	s.t.Helper()
	m := s.now()
	if seq != 0 {
		var err error
		m, err = moment.At(s.Reader, seq)
		must(s.t, err)
	}
	holds(s.t, strings.Split(spelt(s.ask(m, url, Question{})), "\n")[1], parts...)
}

func TestTheFirstLineIsWhatTheInstancesServe(t *testing.T) {
	for state, want := range map[events.RolloutState][]string{
		events.Published:   {unsure, "gets 503", "!goes to"},
		events.InSync:      {"!" + unsure, "goes to Service/ns/b"},
		events.Tainted:     {"!" + unsure, "gets 503", "!goes to"},
		events.Partial:     {unsure, "goes to Service/ns/b"},
		events.Unreachable: {unsure, "goes to Service/ns/b"},
	} {
		t.Run(string(state), func(t *testing.T) {
			s := served(t)
			s.Apply(storefront)
			s.Sync()
			s.Check("web", state, "")
			s.expectFirstLine(0, checkout, want...)
			s.expectFirstLine(0, cart, "!"+unsure, "goes to Service/ns/a")
			s.expect(checkout, "!the write is due")
		})
	}
}

func TestALaterVerdictTellsWhatWasServedBeforeIt(t *testing.T) {
	for state, want := range map[events.RolloutState][]string{
		events.InSync:  {unsure, "goes to Service/ns/b"},
		events.Tainted: {"!" + unsure, "gets 503"},
	} {
		t.Run(string(state), func(t *testing.T) {
			s := served(t)
			s.Apply(storefront)
			write := s.Sync()
			s.Check("web", state, "")
			s.expectFirstLine(write, checkout, want...)
		})
	}
}

func TestAnInstanceMayRunAVersionBetweenTwoThatAgree(t *testing.T) {
	s := served(t)
	s.Apply(frontToB)
	s.Sync()
	s.Apply(front)
	s.Sync()
	s.expect(cart, unsure, "it goes to Service/ns/a", "it goes to Service/ns/b")
}

func TestAPoolThatNoInstanceWasSeenToRunIsInDoubt(t *testing.T) {
	s := newShop(t)
	s.Apply(front)
	s.Sync()
	s.Check("web", events.Partial, "no instance runs it")
	s.expect(cart, unsure, "no instance runs it")
}

func TestWithChecksSwitchedOffTheStoredVersionCounts(t *testing.T) {
	s := served(t)
	settings := scene.Settings
	settings.Unchecked = true
	s.Add(events.Event{Type: events.SettingsChanged, Settings: &settings})
	s.Apply(storefront)
	s.Sync()
	s.expect(checkout, "/checkout goes to Service/ns/b", "have not been seen to run it")
}
