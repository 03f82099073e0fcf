package cluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

const loopback = "127.0.0.1"

// Ports come from below both the node ports and the kernel's ephemeral range,
// so no outgoing connection or listener on port 0 can take one while its
// server is down.
const (
	firstPort = 21000
	portCount = 4000
)

// port is a loopback TCP port set aside for a child process. The lock is a UDP
// socket of the same number: other processes see it, it does not hinder the
// child, and it ends with its holder.
type port struct {
	number int
	lock   net.PacketConn
}

func reservePort() (*port, error) {
	var err error
	offset := rand.IntN(portCount)
	for i := range portCount {
		var p *port
		if p, err = reserve(firstPort + (offset+i)%portCount); err == nil {
			return p, nil
		}
	}
	return nil, fmt.Errorf("reserve a port from %d to %d: %w", firstPort, firstPort+portCount-1, err)
}

func reserve(number int) (_ *port, err error) {
	p := &port{number: number}
	if p.lock, err = net.ListenPacket("udp4", p.address()); err != nil {
		return nil, err
	}
	// Connecting finds a listener as well as binding would, and leaves no
	// listening socket for a concurrent fork to keep open.
	if conn, err := net.Dial("tcp4", p.address()); err == nil {
		conn.Close()
		p.release()
		return nil, fmt.Errorf("port %d is in use", number)
	}
	return p, nil
}

func (p *port) address() string { return net.JoinHostPort(loopback, strconv.Itoa(p.number)) }

func (p *port) release() { p.lock.Close() }
