package feature

import (
	"errors"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
)

// ProxyProtocolKey has HAProxy tell each server the client's address.
const ProxyProtocolKey = "edgesync.dcos.io/proxy-protocol"

// ProxyProtocol is a version of the PROXY protocol, or empty for none.
type ProxyProtocol string

// The versions.
const (
	ProxyV1 ProxyProtocol = "v1"
	ProxyV2 ProxyProtocol = "v2"
)

var proxyProtocol = Feature{
	Key:      ProxyProtocolKey,
	Parse:    parseProxy,
	Similar:  "*proxy-protocol* *proxyprotocol*",
	Write:    writeProxy,
	Describe: describeProxy,
}

var sendProxy = map[ProxyProtocol]string{ProxyV1: "send-proxy", ProxyV2: "send-proxy-v2"}

func parseProxy(text string, s *Settings) error {
	version := ProxyProtocol(strings.ToLower(text))
	if sendProxy[version] == "" {
		return errors.New("is not known; write v1 or v2, or remove the annotation")
	}
	s.Proxy = version
	return nil
}

func writeProxy(s Settings, b *Backend) {
	if s.Proxy == "" {
		return
	}
	for i := range b.Servers {
		server := &b.Servers[i]
		server.Options = append(server.Options, sendProxy[s.Proxy])
		// A health port is kube-proxy's, which expects no PROXY header.
		if server.HealthPort == 0 {
			server.Options = append(server.Options, "check-send-proxy")
		}
	}
}

func describeProxy(b *edgelbclient.Backend, _ []string) []string {
	for i := range slices.Backward(b.Services) {
		options := strings.Fields(b.Services[i].Endpoint.MiscStr)
		for _, version := range []ProxyProtocol{ProxyV1, ProxyV2} {
			if slices.Contains(options, sendProxy[version]) {
				return []string{"PROXY protocol " + string(version)}
			}
		}
	}
	return nil
}
