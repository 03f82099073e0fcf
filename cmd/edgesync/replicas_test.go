package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/archive"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// archiveOfAFailover has m1, which leads for an hour from 2000-01-01, and m2,
// which sees a change at 02:00 and takes over at 03:00.
func archiveOfAFailover(t *testing.T) (location string) {
	location = t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		m1, m2 := diary.New(t, t.TempDir()), diary.New(t, t.TempDir())
		m1.Add(events.Event{Type: events.LeadTaken})
		time.Sleep(time.Hour)
		for _, d := range []*diary.Diary{m1, m2} {
			d.Apply(scene.NodePort("blue", 30001), scene.NodePort("green", 30002), scene.Ingress("front", "shop.example / blue"))
		}
		m1.Sync()
		time.Sleep(time.Second)
		m2.Edit("web", func(pool *edgelbclient.Pool) { *pool = *m1.Pool("web") })
		time.Sleep(time.Hour - time.Second)
		m2.Apply(scene.Ingress("front", "shop.example / green"))
		time.Sleep(time.Hour)
		m2.Add(events.Event{Type: events.LeadTaken})
		m2.Sync()
		ship(t, location, m1, m2)
	})
	return location
}

// ship archives logs as those of m1, m2 and so on.
func ship(t *testing.T, location string, logs ...*diary.Diary) {
	for i, d := range logs {
		config := archive.Config{Store: d.Store, Location: location, KeyFile: filepath.Join(t.TempDir(), "key"), Replica: fmt.Sprint("m", i+1)}
		shipper, err := archive.NewShipper(config)
		noError(t, err)
		noError(t, shipper.Ship(t.Context()))
	}
}

func TestArchiveIsUnsureOfALeadersTimeIfAStandbyFindsAnEditLater(t *testing.T) {
	location := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		m1, m2 := diary.New(t, t.TempDir()), diary.New(t, t.TempDir())
		m1.Add(events.Event{Type: events.LeadTaken})
		for _, d := range []*diary.Diary{m1, m2} {
			d.Apply(scene.NodePort("blue", 30001), scene.Ingress("front", "shop.example / blue"))
		}
		m1.Sync()
		m2.Edit("web", func(pool *edgelbclient.Pool) { *pool = *m1.Pool("web") })
		time.Sleep(time.Minute)
		m1.Add(events.Event{Type: events.DaemonStopped})
		time.Sleep(time.Minute)
		m2.Edit("web", func(pool *edgelbclient.Pool) { pool.HAProxy.Frontends[0].BindPort = new(81) })
		ship(t, location, m1, m2)
	})

	checks := filepath.Join(t.TempDir(), "checks.yaml")
	noError(t, os.WriteFile(checks, []byte(`checks: [{name: closed, requests: ":81", unreachable: true}]`), 0o600))
	for args, want := range map[string]string{
		"why http://shop.example/ --at": "perhaps before this moment; after that it reaches no frontend",
		"check " + checks + " --at":     "closed: cannot tell",
		"routes -o csv --at":            ",81,HTTP,shop.example,",
		"impact --from":                 "may already have had the version of sequence m2:",
	} {
		var output strings.Builder
		execute(t.Context(), append(strings.Fields(args), "2000-01-01T00:00:30Z", "--data-dir", location), &output, &output)
		if !strings.Contains(output.String(), "replica m1 answers") || !strings.Contains(output.String(), want) {
			t.Errorf("%s: want %q by m1 in\n%s", args, want, &output)
		}
	}
}

func TestCommandsReadAnArchiveAsOneHistory(t *testing.T) {
	location := archiveOfAFailover(t)
	checks := filepath.Join(t.TempDir(), "checks.yaml")
	noError(t, os.WriteFile(checks, []byte("checks: [{name: blue, requests: shop.example, goesTo: Service/ns/blue}]"), 0o600))
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	for _, c := range []struct {
		args string
		code int
		// once are in the output exactly once.
		once []string
	}{
		{"why http://shop.example/ --at 2000-01-01T01:00:00.5Z", 0, []string{"/ goes to Service/ns/blue", "m1, whose sequences these are"}},
		{"why http://shop.example/ --at 2000-01-01T02:30:00Z", 0, []string{"/ goes to Service/ns/blue", "not yet live", "replica m2 answers"}},
		{"why http://shop.example/ -o json", 0, []string{`"replica": "m2"`}},
		{"history web", 0, []string{"m1:10  ", "m2:12  ", "front added", "front changed"}},
		{"history web --last 1 -o json", 0, []string{`"replica": "m2"`, `"outcome"`}},
		{"log --pool web", 0, []string{"object.added", "m1:10  ", "m2:8  ", "m2:12  "}},
		{"log --since m1:10 --until m2:8 -o json", 0, []string{`"replica":"m1"}`, `"replica":"m2"}`}},
		{"export -o csv --since m2:8 --until m2:8", 0, []string{"\nm2:8,", "so it is no chain"}},
		{"diff web --applied --from m1:10 -o json", 2, []string{`"fromReplica": "m1"`, `"toReplica": "m2"`}},
		{"impact --from m1:10", 2, []string{"sent elsewhere", "Ingress/ns/front changed at"}},
		{"routes --since m1:10 -o csv", 0, []string{"Service/ns/blue", "Service/ns/green", ",2000-01-01T03:00:00Z,,"}},
		{"check " + checks + " --since m1:10", 2, []string{"goes to Service/ns/green", "Ingress/ns/front changed at", "sequence m2:12"}},
		{"show web --at m1:10", 0, []string{"30001"}},
		{"status", 0, []string{"the state at sequence m2:12"}},
		{"replay --to m1:10", 0, []string{"up to sequence 10"}},
		{"show web --at 10", 1, []string{"give a time, or one of m1:10, m2:10"}},
		{"log --since m2:8 --until m1:10", 1, []string{"swap them"}},
		{"log --follow", 1, []string{"is an archive"}},
		{"status --wait", 1, []string{"is an archive"}},
		{"resume web", 1, []string{"this command needs a store"}},
	} {
		var output strings.Builder
		code := execute(t.Context(), append(strings.Fields(c.args), "--data-dir", location), &output, &output)
		for _, want := range c.once {
			if code != c.code || strings.Count(output.String(), want) != 1 {
				t.Errorf("%s: want code %d and %q once, got %d and\n%s", c.args, c.code, want, code, &output)
			}
		}
		if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
			t.Fatalf("%s leaves %v behind (%v)", c.args, left, err)
		}
	}
}

func TestAGapOfAllReplicasIsToldOnce(t *testing.T) {
	location := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		m1, m2 := diary.New(t, t.TempDir()), diary.New(t, t.TempDir())
		m1.Add(events.Event{Type: events.LeadTaken})
		time.Sleep(time.Minute)
		m2.Add(events.Event{Type: events.DaemonStopped})
		time.Sleep(time.Second)
		m1.Add(events.Event{Type: events.DaemonStopped})
		time.Sleep(time.Minute)
		m2.Add(events.Event{Type: events.DaemonStarted}, events.Event{Type: events.ViewSynced})
		time.Sleep(time.Minute)
		m2.Add(events.Event{Type: events.LeadTaken})
		ship(t, location, m1, m2)
	})
	var output strings.Builder
	execute(t.Context(), []string{"routes", "--since", "2000-01-01T00:00:30Z", "--data-dir", location}, &output, &output)
	if strings.Count(output.String(), "nothing was watched") != 1 {
		t.Errorf("want the gap once in\n%s", &output)
	}
}
