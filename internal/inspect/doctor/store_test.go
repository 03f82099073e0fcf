package doctor

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/store"
)

func TestDisk(t *testing.T) {
	t.Parallel()
	expect(t, judgeFreeSpace("/data", 2<<30, 1<<30), OK, "2.0 GiB free")
	expect(t, judgeFreeSpace("/data", 2<<30, 3<<30), Warning, "copy of the store (3.0 GiB)")
	expect(t, judgeFreeSpace("/data", 100<<20, 0), Warning, "100 MiB free")
	expect(t, judgeFreeSpace("/data", 20<<20, 0), Failed, "20 MiB free", "make room")

	// A sparse file stands for a store that is larger than the free space.
	r := newRig(t, standin.Options{})
	file := filepath.Join(r.DataDir, "edgesync.db")
	if err := errors.Join(os.WriteFile(file, nil, 0o600), os.Truncate(file, 8<<40)); err != nil {
		t.Fatal(err)
	}
	r.expect("disk", Warning, r.DataDir, "8192.0 GiB")
	r.DataDir = file
	r.expect("disk", Failed, "is not a folder", "--data-dir")
	r.DataDir = filepath.Join(file, "below")
	r.expect("disk", Failed, "not a directory")
}

func TestStore(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.DataDir = filepath.Join(r.DataDir, "data")
	r.expect("store", OK, "none yet")
	if _, err := os.Stat(r.DataDir); err == nil {
		t.Error("the check has created the data folder")
	}

	s := must(store.Open(r.DataDir))
	_, err := s.Append(nil, events.Event{Type: events.DaemonStarted, Version: "v-original"}, events.Event{Type: events.DaemonStopped})
	if err := errors.Join(err, s.Bind(store.Cluster{Name: "dev/k8s"}), s.Close()); err != nil {
		t.Fatal(err)
	}
	r.expect("store", OK, "sequence 2")
	r.Settings.Cluster = "prod/k8s"
	r.expect("store", Failed, `belongs to "dev/k8s"`, `this is "prod/k8s"`, "new --data-dir")
	r.Settings.Cluster = "dev/k8s"

	file := filepath.Join(r.DataDir, "edgesync.db")
	content := must(os.ReadFile(file))
	for want, damaged := range map[string][]byte{
		"edgesync verify":  bytes.ReplaceAll(content, []byte("v-original"), []byte("v-tampered")),
		"restore a backup": content[:3*os.Getpagesize()],
	} {
		if err := os.WriteFile(file, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		r.expect("store", Failed, "damaged", want)
	}
}

// unwell is a daemon that cannot write its store.
type unwell struct{ admin.Daemon }

func (unwell) Health(context.Context) (admin.Health, error) {
	return admin.Health{StoreFailing: "disk quota exceeded"}, nil
}

func TestStoreThatTheRunningDaemonCannotWrite(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	s := must(store.Open(r.DataDir))
	served := make(chan error)
	go func() { served <- s.Serve(t.Context()) }()
	go func() { served <- admin.Serve(t.Context(), r.DataDir, unwell{}) }()
	t.Cleanup(func() {
		if err := errors.Join(<-served, <-served, s.Close()); err != nil {
			t.Error(err)
		}
	})
	r.expect("store", Failed, "running daemon", "disk quota exceeded")
}
