package routing

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
)

func TestURLsAreReadAsClientsSendThem(t *testing.T) {
	for text, want := range map[string]string{
		"Shop.Example/Cart?next=http://x/#top": "[http://shop.example/Cart https://shop.example/Cart]",
		"shop.example:8080":                    "[http://shop.example:8080/ https://shop.example:8080/]",
		"HTTPS://me:pw@shop.example:443?q":     "[https://shop.example/]",
		"http://[::1]:81/a b/ü/%zz/../x":       "[http://[::1]:81/a%20b/%C3%BC/%zz/../x]",
		"tcp://:5432":                          "[tcp://:5432]",
		":5432":                                "[tcp://:5432]",
		"tcp://db":                             "tcp needs a port",
		"ftp://x/":                             "none of http, https and tcp",
		"x:99999":                              "not a number from 1 to 65535",
		"/cart":                                "has no host",
		"":                                     "has no host",
		"*.example":                            "not a host name",
	} {
		u, err := ParseURL(text)
		if got := fmt.Sprint(u.Readings()); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestPassedThroughTLSGoesBySNI(t *testing.T) {
	pool := &edgelbclient.Pool{HAProxy: edgelbclient.HAProxy{Backends: []edgelbclient.Backend{{Name: "named"}, {Name: "rest"}}}}
	f := &edgelbclient.Frontend{Protocol: edgelbclient.TLS, LinkBackend: edgelbclient.LinkBackend{
		DefaultBackend: "rest", Map: []edgelbclient.Rule{{Backend: "named", HostEq: "DB.example", PathBeg: "/ignored"}},
	}}
	for text, want := range map[string]string{
		"https://db.example/":  "named 0",
		"https://www.example/": "rest 0",
		"http://db.example/":   "rest 0",
		"tcp://db.example:443": "rest 1",
	} {
		u, _ := ParseURL(text)
		d := new(Matcher).Decide(pool, f, u)
		if got := fmt.Sprint(d.Backend.Name, " ", len(d.Doubts)); got != want {
			t.Errorf("%s gives the backend and doubts %s, want %s", text, got, want)
		}
	}
}
