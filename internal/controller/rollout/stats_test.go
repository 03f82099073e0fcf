package rollout

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
)

const statsHeader = "# pxname,svname,status,weight,check_status,last_chk,\n"

func TestABackendIsAsHealthyAsItsBestServer(t *testing.T) {
	for servers, want := range map[string]health{
		"":                          down,
		"DOWN,1,L4CON":              down,
		"DOWN 1/2,1,L7OK":           down,
		"MAINT,1,|DRAIN,0,L4OK":     down,
		"no check,0,":               down,
		"UP 1/3,1,INI|DOWN,1,L4CON": unproven,
		"UP 2/3,1,* L7STS":          unproven,
		"UP,1,* L7OK|DOWN,1,L4TOUT": up,
		"DOWN,1,L4CON|no check,1,":  up,
	} {
		text := statsHeader + "a,s,UP,1,L4OK,,\na,BACKEND,UP,1,,,\nother,s,UP,1,L4OK,,\nother,BACKEND,UP,1,,,\nb,FRONTEND,OPEN,,,,\n"
		for server := range strings.SplitSeq(servers, "|") {
			text += "b,s," + server + `,"a, b",` + "\r\n"
		}
		got, err := readStats(strings.NewReader(text+"b,BACKEND,UP,1,,,\n"), map[string]bool{"a": true, "b": true})
		if err != nil || len(got) != 2 || got["b"] != want {
			t.Errorf("%q gives %v, %v; want b to be %d", servers, got, err, want)
		}
	}
	for _, text := range []string{"", "<h1>Log in</h1>", "# pxname,svname\n", statsHeader + strings.Repeat("x", 1<<17)} {
		if _, err := readStats(strings.NewReader(text), nil); !errors.Is(err, errNoStats) {
			t.Errorf("%.40q gives %v", text, err)
		}
	}
}

func TestASurveyAsksOnlyUntilEachBackendIsUp(t *testing.T) {
	var asked atomic.Int32
	var addrs []netip.AddrPort
	for _, status := range []string{"DOWN", "UP", "DOWN"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			asked.Add(1)
			_, _ = io.WriteString(w, statsHeader+"b,s,"+status+",1,L4OK,,\nb,BACKEND,UP,1,,,\n")
		}))
		defer server.Close()
		addrs = append(addrs, netip.MustParseAddrPort(server.Listener.Addr().String()))
	}
	s := newAsker().survey(t.Context(), addrs, map[string]bool{"b": true})
	if s.backends["b"] != up || asked.Load() != 2 {
		t.Errorf("%d requests give %+v", asked.Load(), s)
	}
}

func FuzzReadStats(f *testing.F) {
	f.Add(statsHeader + "b,s,UP,1,L4OK,,\nb,BACKEND,UP,1,,,\n")
	f.Fuzz(func(t *testing.T, text string) {
		found, _ := readStats(strings.NewReader(text), map[string]bool{"b": true})
		for name := range found {
			if name != "b" {
				t.Errorf("it reports %q, which is not in the pool", name)
			}
		}
	})
}

// BenchmarkReadStats has 1,000 backends on 10 nodes, in rows as wide as HAProxy's.
func BenchmarkReadStats(b *testing.B) {
	var text strings.Builder
	text.WriteString("# pxname,svname" + strings.Repeat(",x", 15) + ",status,weight" + strings.Repeat(",x", 17) + ",check_status\n")
	watched := map[string]bool{}
	for i := range 1000 {
		name := fmt.Sprintf("cluster:shop:site-%d:web:80", i)
		watched[name] = true
		for _, server := range append(strings.Fields(strings.Repeat("containerip_10.0.0.1_30001 ", 10)), "BACKEND") {
			fmt.Fprintf(&text, "%s,%s%s,UP,1%s,L4OK%s\n", name, server, strings.Repeat(",0", 15), strings.Repeat(",0", 17), strings.Repeat(",0", 60))
		}
	}
	b.SetBytes(int64(text.Len()))
	b.ReportAllocs()
	for b.Loop() {
		if found, err := readStats(strings.NewReader(text.String()), watched); err != nil || len(found) != len(watched) {
			b.Fatal(len(found), err)
		}
	}
}
