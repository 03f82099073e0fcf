package standin

import (
	"cmp"
	"fmt"
	"slices"
)

// Agents says what each Mesos agent has to offer to a pool.
type Agents struct {
	// Ports are ranges, both ends included. Nil means DC/OS's for the pool's role.
	Ports [][2]int
	// CPUs and Mem default to 8 cores and 32 GB.
	CPUs float64
	Mem  int
}

var (
	publicPorts  = [][2]int{{1, 21}, {23, 5050}, {5052, 32000}}
	privatePorts = [][2]int{{1025, 2180}, {2182, 3887}, {3889, 5049}, {5052, 8079}, {8082, 8180}, {8182, 32000}}
)

// A task with less than Mesos's least container does not run.
const (
	leastCPUs = 0.01
	leastMem  = 32
)

// offer says why no agent can run an instance of the pool, or returns nil.
func (a Agents) offer(doc *document) error {
	switch {
	case doc.CPUs > cmp.Or(a.CPUs, 8) || doc.Mem > cmp.Or(a.Mem, 32<<10):
		return fmt.Errorf("no agent offers %v CPUs and %d MB", doc.CPUs, doc.Mem)
	case doc.CPUs < leastCPUs || doc.Mem < leastMem:
		return fmt.Errorf("the task does not run on %v CPUs and %d MB", doc.CPUs, doc.Mem)
	case len(doc.VirtualNetworks) > 0:
		return nil // it has an address of its own, with every port
	}
	offered := a.Ports
	if offered == nil {
		offered = privatePorts
		if doc.Role == "slave_public" {
			offered = publicPorts
		}
	}
	wanted := doc.Ports
	if len(wanted) == 0 {
		for _, l := range doc.listeners() {
			wanted = append(wanted, l.bindPort)
		}
	}
	for _, port := range wanted {
		if port != 0 && !slices.ContainsFunc(offered, func(r [2]int) bool { return r[0] <= port && port <= r[1] }) {
			return fmt.Errorf("no agent offers port %d", port)
		}
	}
	return nil
}
