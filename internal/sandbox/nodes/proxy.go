package nodes

import (
	"bufio"
	"encoding/binary"
	"io"
	"net/netip"
	"strings"
)

const proxyV2Signature = "\r\n\r\n\x00\r\nQUIT\n"

// readProxyHeader consumes a PROXY header, and returns its version followed by
// the client's IPv4 address, if it has one.
func readProxyHeader(in *bufio.Reader) (client string, ok bool) {
	start, err := in.Peek(len(proxyV2Signature))
	if err != nil {
		return "", false
	}
	if string(start) != proxyV2Signature {
		line, err := in.ReadString('\n')
		words := strings.Fields(line)
		if err != nil || len(words) < 2 || words[0] != "PROXY" {
			return "", false
		}
		return strings.Join(append([]string{"v1"}, words[2:min(3, len(words))]...), " "), true
	}
	var head [len(proxyV2Signature) + 4]byte
	if _, err := io.ReadFull(in, head[:]); err != nil {
		return "", false
	}
	body := make([]byte, binary.BigEndian.Uint16(head[14:]))
	if _, err := io.ReadFull(in, body); err != nil {
		return "", false
	}
	const tcp4 = 0x11
	if head[13] != tcp4 || len(body) < 4 {
		return "v2", true
	}
	return "v2 " + netip.AddrFrom4([4]byte(body)).String(), true
}
