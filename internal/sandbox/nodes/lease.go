package nodes

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"syscall"
)

// leasePort is the UDP port whose holder owns a loopback address. The kernel
// arbitrates between processes, and frees the address when its holder dies.
const leasePort = 19999

// A Lease is a loopback address that no other Lease on this machine has.
type Lease struct {
	ip   netip.Addr
	hold *net.UDPConn
}

// NewLease reserves an address in 127.0.0.0/8. Where the system has only
// 127.0.0.1, as macOS does, every Lease shares that one.
func NewLease() (*Lease, error) {
	var err error
	for range 32 {
		n := rand.Uint32()
		ip := netip.AddrFrom4([4]byte{127, 16 + byte(n>>16&0xff)%224, byte(n >> 8 & 0xff), 2 + byte(n&0xff)%250})
		var hold *net.UDPConn
		hold, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(ip, leasePort)))
		if err == nil {
			return &Lease{ip: ip, hold: hold}, nil
		}
		if errors.Is(err, syscall.EADDRNOTAVAIL) {
			return &Lease{ip: netip.AddrFrom4([4]byte{127, 0, 0, 1})}, nil
		}
	}
	return nil, fmt.Errorf("reserve a loopback address: %w", err)
}

// IP returns the reserved address.
func (l *Lease) IP() netip.Addr { return l.ip }

// Release gives the address up. It may be called more than once.
func (l *Lease) Release() {
	if l.hold != nil {
		_ = l.hold.Close()
	}
}
