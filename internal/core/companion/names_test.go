package companion

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
)

func TestNamesAreValidAndNeverMeet(t *testing.T) {
	long := strings.Repeat("a", 62)
	parents := []string{"db", "db-pod", "db-pod-1", "db-twin", "db-external", "d.b", "d-b", "1db", "x1db", long + "a", long + "b", long[:58], long[:59]}
	for _, name := range parents[:len(parents):len(parents)] {
		// A parent may be named after what a companion's name was shortened to.
		parents = append(parents, strings.TrimSuffix(TwinRef(events.Ref{Name: name}, "").Name, "-twin")+"z")
	}
	seen := map[string]string{}
	for _, name := range parents {
		parent := events.Ref{Namespace: "ns", Name: name}
		for _, ref := range []events.Ref{
			TwinRef(parent, ""), TwinRef(parent, "inner"), TwinRef(parent, long+"a"), TwinRef(parent, long+"b"),
			ClientRef(parent), AddressesRef(parent), PodRef(parent, 1), PodRef(parent, 11), PodRef(parent, 65534),
		} {
			if other, taken := seen[ref.Name]; taken || !serviceName.MatchString(ref.Name) || ref.Namespace != "ns" {
				t.Errorf("%q gets %s, which is invalid or is that of %q", name, ref, other)
			}
			seen[ref.Name] = name
		}
	}
}

func TestATwinsLabelsTellItsClass(t *testing.T) {
	c := events.Companion{Role: events.CompanionTwin, Parent: "web", Class: "inner"}
	labels := Labels("web-twin-inner", c)
	if got := Recognise("web-twin-inner", labels); got == nil || *got != c {
		t.Errorf("the twin is taken for %v", got)
	}
	if labels[RoleLabel] == string(events.CompanionTwin) {
		t.Error("a daemon that knows no classes would take the twin for its own")
	}
}

func TestACopyUnderAnotherNameIsNotOurs(t *testing.T) {
	c := events.Companion{Role: events.CompanionTwin, Parent: "web"}
	labels := Labels("web-twin", c)
	if got := Recognise("web-twin", labels); got == nil || *got != c {
		t.Errorf("the twin is taken for %v", got)
	}
	if got := Recognise("my-copy", labels); got != nil {
		t.Errorf("a copy is taken for %v", got)
	}
}
