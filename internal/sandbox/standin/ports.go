package standin

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"syscall"
)

// PortShift is added to a bindPort below 1024, so that no root is needed.
const PortShift = 20000

const maxPort = 65535

// statsListener is a name that no frontend can have.
const statsListener = "(stats)"

// A listener is a frontend's port or the stats port, as the pool asks for it.
type listener struct {
	name        string
	bindAddress string
	bindPort    int
}

func (f *frontend) listener() listener { return listener{f.Name, f.BindAddress, f.BindPort} }

func (d *document) statsListener() listener {
	return listener{statsListener, d.HAProxy.Stats.BindAddress, d.HAProxy.Stats.BindPort}
}

func (d *document) listeners() []listener {
	var all []listener
	for _, f := range d.HAProxy.Frontends {
		all = append(all, f.listener())
	}
	return append(all, d.statsListener())
}

// A portTable holds an instance's listening sockets. Each HAProxy inherits
// them, so across a reload the queue of waiting connections is the same one,
// and none is lost.
type portTable struct {
	ips     []netip.Addr
	sockets map[int][]*os.File // by real port, one for each IP
	fixed   map[int]int        // bindPort to real port
	named   map[string]int     // listener to the real port it last had
}

func newPortTable(ips ...netip.Addr) *portTable {
	return &portTable{
		ips:     slices.Compact(ips),
		sockets: map[int][]*os.File{},
		fixed:   map[int]int{},
		named:   map[string]int{},
	}
}

// assign opens a port for each listener and returns them by name. A listener
// with port 0 keeps the port that it had, even one that it once asked for.
func (t *portTable) assign(listeners []listener) (map[string]int, error) {
	ports := map[string]int{}
	holders := map[int]int{} // real port to bindPort
	for _, dynamic := range []bool{false, true} {
		for _, l := range listeners {
			if (l.bindPort == 0) != dynamic {
				continue
			}
			if l.bindPort < 0 || l.bindPort > maxPort {
				return nil, fmt.Errorf("bind %s: port %d is out of range", l.name, l.bindPort)
			}
			wish := t.wish(l)
			if holder, held := holders[wish]; held && (dynamic || holder != l.bindPort) {
				wish = 0
			}
			port, err := t.open(wish)
			if err != nil {
				return nil, fmt.Errorf("bind %s: %w", l.name, err)
			}
			ports[l.name] = port
			holders[port] = l.bindPort
			t.fixed[l.bindPort] = port
		}
	}
	maps.Copy(t.named, ports)
	return ports, nil
}

func (t *portTable) wish(l listener) int {
	switch known, ok := t.fixed[l.bindPort]; {
	case l.bindPort == 0:
		return t.named[l.name]
	case ok:
		return known
	case l.bindPort < 1024:
		return l.bindPort + PortShift
	}
	return l.bindPort
}

// open listens on every IP at the wished port, or at a free one if the wish is
// 0 or some program on this machine holds that port on all addresses.
func (t *portTable) open(wish int) (int, error) {
	if t.sockets[wish] != nil {
		return wish, nil
	}
	port, err := t.openAll(wish)
	for tries := 0; errors.Is(err, syscall.EADDRINUSE) && tries < 16; tries++ {
		port, err = t.openAll(0)
	}
	return port, err
}

func (t *portTable) openAll(port int) (int, error) {
	var files []*os.File
	for _, ip := range t.ips {
		file, bound, err := listenFile(ip, port)
		if err != nil {
			closeAll(files)
			return 0, err
		}
		files = append(files, file)
		port = bound
	}
	t.sockets[port] = files
	return port, nil
}

// keepOnly closes the sockets of all other ports.
func (t *portTable) keepOnly(ports map[string]int) {
	keep := set[int]{}
	for _, port := range ports {
		keep.add(port)
	}
	for port, files := range t.sockets {
		if !keep[port] {
			closeAll(files)
			delete(t.sockets, port)
		}
	}
}

func closeAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// listenFile avoids package net, whose files are switched to blocking mode when
// a child inherits them. That would stall the HAProxy already accepting on one.
func listenFile(ip netip.Addr, port int) (*os.File, int, error) {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, 0, fmt.Errorf("open a socket: %w", err)
	}
	file := os.NewFile(uintptr(fd), "listener")
	bound, err := listenOn(fd, &syscall.SockaddrInet4{Addr: ip.As4(), Port: port})
	if err != nil {
		_ = file.Close()
		return nil, 0, fmt.Errorf("listen on %s:%d: %w", ip, port, err)
	}
	return file, bound, nil
}

func listenOn(fd int, addr *syscall.SockaddrInet4) (int, error) {
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return 0, err
	}
	if err := syscall.Bind(fd, addr); err != nil {
		return 0, err
	}
	if err := syscall.Listen(fd, 4096); err != nil {
		return 0, err
	}
	name, err := syscall.Getsockname(fd)
	if bound, ok := name.(*syscall.SockaddrInet4); ok {
		return bound.Port, nil
	}
	return 0, err
}
