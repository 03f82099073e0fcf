package model

import "github.com/edgesync/edgesync/events"

// AnyRole is the role of private agents. Their ports stand for those of every
// role that has none of its own.
const AnyRole = "*"

// DefaultAgentPorts returns, by role, the ports that DC/OS has its agents offer.
func DefaultAgentPorts() map[string][]events.PortRange {
	return map[string][]events.PortRange{
		PublicRole: {{From: 1, To: 21}, {From: 23, To: 5050}, {From: 5052, To: 32000}},
		AnyRole: {
			{From: 1025, To: 2180}, {From: 2182, To: 3887}, {From: 3889, To: 5049},
			{From: 5052, To: 8079}, {From: 8082, To: 8180}, {From: 8182, To: 32000},
		},
	}
}
