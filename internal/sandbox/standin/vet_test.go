package standin

import (
	"strings"
	"testing"
)

// Nothing in this file runs HAProxy or opens a connection.

func TestWhatOldHAProxyRefuses(t *testing.T) {
	for config, refused := range map[string]bool{
		"http-request deny": false,
		"http-request deny unless { src 127.0.0.0/8 } # owner":    false,
		"http-request deny deny_status 503 if TRUE":               false,
		"# http-request return":                                   false,
		"backend a\nserver s x\nbackend b\nserver s x":            false,
		"acl ok src" + strings.Repeat(" 127.0.0.1", 61):           false,
		"acl ok src" + strings.Repeat(" 127.0.0.1", 62):           true,
		"backend a\nserver s x\nserver s x":                       true,
		"http-request deny deny_status 421 if TRUE":               false,
		"http-request deny deny_status 404":                       true,
		"http-request deny status 503":                            true,
		"http-request deny deny_status 503 content-type text/css": true,
		"mode http\n\thttp-request  'return' status 200":          true,
		"http-check send meth GET":                                true,
	} {
		if err := vetAsOldHAProxy(config); (err != nil) != refused {
			t.Errorf("%q: got %v, want refusal %v", config, err, refused)
		}
	}
}

func TestWhatCouldLeaveLoopbackIsRefused(t *testing.T) {
	for config, refused := range map[string]bool{
		"server s 127.0.0.2:80 check port 81":          false,
		"bind fd@4,fd@5 ssl":                           false,
		"log global":                                   false,
		"server s name.localhost:80":                   true,
		"server s":                                     true,
		`\x73erver s name.localhost:80`:                true,
		"server s 127.0.0.2:80 check addr x.localhost": true,
		"bind fd@4,:80":                                true,
		"log name.localhost local0":                    true,
		"resolvers dns":                                true,
		"option external-check":                        true,
		"http-request set-dst hdr(to)":                 true,
	} {
		if err := vetStaysLocal(config); (err != nil) != refused {
			t.Errorf("%q: got %v, want refusal %v", config, err, refused)
		}
	}
}
