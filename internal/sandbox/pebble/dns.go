package pebble

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// dnsServer gives every name one IPv4 address and no other record. It speaks
// TCP only and answers one query a connection, which is how Pebble asks.
type dnsServer struct {
	listener net.Listener
	answer   netip.Addr
	serving  sync.WaitGroup
}

func startDNS(answer netip.Addr) (*dnsServer, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	d := &dnsServer{listener: listener, answer: answer}
	d.serving.Go(d.accept)
	return d, nil
}

func (d *dnsServer) address() string { return d.listener.Addr().String() }

// close waits for open connections, so Pebble has to end first.
func (d *dnsServer) close() {
	d.listener.Close()
	d.serving.Wait()
}

func (d *dnsServer) accept() {
	for {
		conn, err := d.listener.Accept()
		if err != nil {
			return
		}
		d.serving.Go(func() {
			defer conn.Close()
			_ = d.reply(conn) // Pebble reports a missing reply in the challenge
		})
	}
}

func (d *dnsServer) reply(conn net.Conn) error {
	var length uint16
	if err := binary.Read(conn, binary.BigEndian, &length); err != nil {
		return err
	}
	packed := make([]byte, length)
	if _, err := io.ReadFull(conn, packed); err != nil {
		return err
	}
	var query dnsmessage.Message
	if err := query.Unpack(packed); err != nil {
		return err
	}

	response := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true},
		Questions: query.Questions,
	}
	for _, question := range query.Questions {
		if question.Type == dnsmessage.TypeA {
			response.Answers = append(response.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
				Body:   &dnsmessage.AResource{A: d.answer.As4()},
			})
		}
	}
	packed, err := response.Pack()
	if err != nil {
		return err
	}
	framed := binary.BigEndian.AppendUint16(nil, uint16(len(packed)))
	_, err = conn.Write(append(framed, packed...))
	return err
}
