package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// parseAgentPorts reads --agent-ports. A role that it leaves out has DC/OS's.
func parseAgentPorts(value string) (map[string][]events.PortRange, error) {
	byRole := model.DefaultAgentPorts()
	for entry := range strings.FieldsSeq(value) {
		role, list, _ := strings.Cut(entry, "=")
		var ranges []events.PortRange
		for text := range strings.SplitSeq(list, ",") {
			r, ok := parsePortRange(text)
			if !ok || role == "" {
				return nil, fmt.Errorf("--agent-ports has %q; give a role and ports from 1 to 65535, such as slave_public=80,443,1025-60000", entry)
			}
			ranges = append(ranges, r)
		}
		byRole[role] = ranges
	}
	return byRole, nil
}

func parsePortRange(text string) (_ events.PortRange, ok bool) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 16)
	last, lastErr := strconv.ParseUint(to, 10, 16)
	if firstErr != nil || lastErr != nil {
		return events.PortRange{}, false
	}
	return events.PortRange{From: int(first), To: int(last)}, 1 <= first && first <= last
}
