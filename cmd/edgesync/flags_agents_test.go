package main

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

func TestAgentPortsReplaceOnlyTheRolesThatTheyName(t *testing.T) {
	want := model.DefaultAgentPorts()
	want["slave_public"] = []events.PortRange{{From: 80, To: 80}, {From: 1025, To: 65535}}
	want["edge"] = []events.PortRange{{From: 443, To: 443}}
	got, err := parseAgentPorts("slave_public=80,1025-65535 edge=443")
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, and (-want +got):\n%s", err, diff)
	}
	for _, bad := range []string{"1-100", "=80", "edge=", "edge=0", "edge=9-1", "edge=1-65536", "edge=80,"} {
		if _, err := parseAgentPorts(bad); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}
