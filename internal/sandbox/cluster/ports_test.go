package cluster

import (
	"net"
	"testing"
)

func TestReservedPortIsForItsHolderAlone(t *testing.T) {
	p, err := reservePort()
	if err != nil {
		t.Fatal(err)
	}
	defer p.release()
	if _, err := reserve(p.number); err == nil {
		t.Errorf("port %d was reserved twice", p.number)
	}
	listener, err := net.Listen("tcp", p.address())
	if err != nil {
		t.Fatalf("the holder cannot listen: %v", err)
	}
	listener.Close()
}

func TestPortWithAListenerIsNotReserved(t *testing.T) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if p, err := reserve(listener.Addr().(*net.TCPAddr).Port); err == nil {
		p.release()
		t.Errorf("reserved %s", listener.Addr())
	}
}
