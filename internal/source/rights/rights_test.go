package rights

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
)

func rows(f Features) (all []string) {
	for _, r := range For(f) {
		all = append(all, fmt.Sprintf("%s | %s | %s |", strings.Join(r.Verbs, ", "), r.Target(), r.Purpose))
	}
	return all
}

func TestManualListsJustTheRightsOfEachFeature(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/rights.md")
	if err != nil {
		t.Fatal(err)
	}
	name := types.NamespacedName{Namespace: "kube-system", Name: "edgesync"}
	always := rows(Features{Decisions: name})
	for when, f := range map[string]Features{
		"Always":                          {},
		"`--leader-elect`":                {Lease: name},
		"A DC/OS account":                 {TLS: true},
		"`--finalizers`":                  {Finalizers: true},
		"Companions":                      {Companions: true},
		"The webhook, with `--rbac-only`": {Registration: true},
	} {
		f.Decisions = name
		granted := slices.DeleteFunc(rows(f), func(row string) bool { return when != "Always" && slices.Contains(always, row) })
		var listed []string
		for line := range strings.SplitSeq(string(manual), "\n") {
			if row, ok := strings.CutPrefix(line, "| "+when+" | "); ok {
				listed = append(listed, row)
			}
		}
		if diff := cmp.Diff(granted, listed); diff != "" || len(listed) == 0 {
			t.Errorf("%s (-granted +listed):\n%s", when, diff)
		}
	}
}

func TestDryRunMayWriteNothing(t *testing.T) {
	name := types.NamespacedName{Namespace: "lb", Name: "edgesync"}
	var verbs []string
	for _, r := range For(Features{Decisions: name, Lease: name, TLS: true, Finalizers: true, Companions: true, Registration: true, DryRun: true}) {
		verbs = append(verbs, r.Verbs...)
	}
	slices.Sort(verbs)
	if diff := cmp.Diff([]string{"get", "list", "watch"}, slices.Compact(verbs)); diff != "" {
		t.Errorf("verbs (-want +got):\n%s", diff)
	}
}

func TestAnotherClassNeedsOnlyServicesForItsTwins(t *testing.T) {
	needed := ForCompanions(Features{TwinsOnly: true})
	if len(needed) != 1 || needed[0].Resource != "services" {
		t.Errorf("it needs %v", needed)
	}
}
