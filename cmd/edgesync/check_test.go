package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func checksFile(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "checks.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFaultsOfAChecksFileAreNamed(t *testing.T) {
	one := func(keys string) string { return "checks:\n  - {name: it, " + keys + "}\n" }
	for text, want := range map[string]string{
		"": "has no checks",
		one("requests: a.test, onlyfrom: 1.2.3.4"):                            `line 2: a check has no key "onlyfrom"`,
		one("requests: a.test"):                                               "cannot fail",
		one("requests: a.test, httpsOnly: no"):                                "cannot fail",
		one("httpsOnly: true"):                                                "names no requests",
		one("requests: a.test, onlyFrom: []"):                                 "is empty",
		one("requests: [a.test, b.test]"):                                     "one plain value",
		one(`requests: "https://a.test"`):                                     "leave out the scheme",
		one(`requests: "a.test/x/*"`):                                         "no star",
		one(`requests: "a.test:0"`):                                           "port from 1",
		one(`requests: "/admin"`):                                             "write one like",
		one("requests: a.test, goesTo: cart"):                                 "Service/NAMESPACE/NAME",
		one("requests: a.test, onlyFrom: 10.1.2.3/8"):                         "as 10.0.0.0/8",
		one("requests: a.test, unreachable: true, httpsOnly: true"):           "remove one",
		"checks:\n- &a {name: it, requests: a.test, httpsOnly: true}\n- *a\n": "two checks",
	} {
		if _, err := readChecks("-", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestChecksPastALimitGetNoFaultsThatAreNone(t *testing.T) {
	_, err := readChecks("-", strings.NewReader("checks:\n- {name: "+strings.Repeat("a", 256)+"}\n- {name: b, requests: a.test, httpsOnly: true}\n"))
	if err == nil || !strings.Contains(err.Error(), "limit of 255 bytes") || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v, want only the limit", err)
	}
}

func TestChecksInJSONMayHaveAllOfItsEscapes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "checks.json")
	noError(t, os.WriteFile(path, []byte(`{"checks": [{"name": "\ud83d\udd12 a\/b", "requests": "a.test", "httpsOnly": true}]}`), 0o600))
	checks, err := readChecks(path, nil)
	if err != nil || checks[0].Name != "\U0001F512 a/b" || !checks[0].HTTPSOnly {
		t.Errorf("got %+v, %v", checks, err)
	}
}

func FuzzChecksFile(f *testing.F) {
	f.Add("\ufeffchecks:\r\n- name: a\r\n  requests: A.test:8080/x/\r\n  onlyFrom: [10.0.0.0/8, \"::1\"]\r\n")
	f.Add(`{"checks": [{"name": "a", "requests": "*", "pools": "web", "goesTo": ["service/a/b", "backend/c"], "httpsOnly": true}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		checks, err := readChecks("-", strings.NewReader(text))
		if (err == nil) != (len(checks) > 0) {
			t.Fatalf("got %v and %v", checks, err)
		}
		for _, c := range checks {
			canFail := c.Unreachable || c.HTTPSOnly || len(c.OnlyFrom)+len(c.GoesTo) > 0
			if !canFail || c.Name == "" {
				t.Errorf("%+v is accepted", c)
			}
		}
	})
}

func TestRoutesAndCheckFollowAnArchiveAcrossAFailover(t *testing.T) {
	location := archiveOfAFailover(t)
	check := "check " + checksFile(t, "checks: [{name: blue, requests: shop.example, goesTo: Service/ns/blue}]")
	const span = " --since 2000-01-01T00:30:00Z --until 2000-01-01T03:00:00Z"
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{check + " --since 2000-01-01T00:30:00Z --until 2000-01-01T02:30:00Z", 0, "blue: holds"},
		{check + span, 2, "sequence m2:12"},
		{check + " --since 1999-01-01 --until 2000-01-01T02:30:00Z", 1, "the log has nothing from before"},
		{check + " --until now", 1, "--until needs --since"},
		{"routes nowhere" + span, 1, "no such pool"},
		{"routes -o csv" + span, 0, "" +
			"web,,80,HTTP,shop.example,/ (prefix),Service/ns/blue port 80,anyone,,Ingress/ns/front,2000-01-01T01:00:00Z,2000-01-01T03:00:00Z,\n" +
			"web,,80,HTTP,shop.example,/ (prefix),Service/ns/green port 80,anyone,,Ingress/ns/front,2000-01-01T03:00:00Z,,\n"},
	} {
		var out strings.Builder
		code := execute(t.Context(), append(strings.Fields(c.args), "--data-dir", location), &out, &out)
		if code != c.code || !strings.Contains(out.String(), c.want) {
			t.Errorf("%s: code %d, want %d and %q in:\n%s", c.args, code, c.code, c.want, &out)
		}
	}
}

func TestCheckOfABackupOrAnArchiveIsOfItsEnd(t *testing.T) {
	check := "check " + checksFile(t, "checks: [{name: blue, requests: shop.example, goesTo: Service/ns/blue}]")
	expect := func(t *testing.T, args string, code int, want string) {
		t.Helper()
		var out strings.Builder
		if got := execute(t.Context(), strings.Fields(check+args), &out, &out); got != code || !strings.Contains(out.String(), want) {
			t.Errorf("%s: code %d, want %d and %q in:\n%s", args, got, code, want, &out)
		}
	}
	for name, c := range map[string]struct {
		last []events.Event
		code int
		want string
	}{
		"of a running daemon":        {nil, 0, "as of 2000-01-01"},
		"after a clean stop":         {[]events.Event{{Type: events.DaemonStopped}}, 0, "as of 2000-01-01"},
		"while the cluster was lost": {[]events.Event{{Type: events.ViewLost, Reason: "no answer"}}, 1, "was not watched"},
	} {
		t.Run(name, func(t *testing.T) {
			folder, location := t.TempDir(), t.TempDir()
			synctest.Test(t, func(t *testing.T) {
				d := diary.New(t, folder)
				time.Sleep(12 * time.Hour)
				d.Apply(scene.NodePort("blue", 30001), scene.Ingress("front", "shop.example / blue"))
				d.Sync()
				time.Sleep(time.Minute)
				d.Add(events.Event{Type: events.LeadTaken})
				d.Add(c.last...)
				ship(t, location, d)
			})
			for _, kept := range []string{filepath.Join(folder, "edgesync.db"), location} {
				expect(t, " --data-dir "+kept, c.code, c.want)
				expect(t, " --since 2000-01-01T12:00:30Z --data-dir "+kept, c.code, c.want)
				expect(t, " --at now --data-dir "+kept, 1, "nothing is known of what happened after")
				expect(t, " --since 2001-01-01 --data-dir "+kept, 1, "nothing is known of what happened after")
			}
			// A daemon's own folder is asked about the present.
			expect(t, " --data-dir "+folder, 1, "nothing is known of what happened after")
		})
	}
	t.Run("of several replicas", func(t *testing.T) {
		location := archiveOfAFailover(t)
		expect(t, " --data-dir "+location, 2, "sequence m2:12")
		expect(t, " --since 2000-01-01T00:30:00Z --data-dir "+location, 2, "sequence m2:12")
	})
}
