package watch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/keypair/keypairtest"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// desk is a real folder under a fake clock, with a source running on it. At
// first a.yaml holds the Service "a".
type desk struct {
	*memoryLog
	dir      string
	folder   *Folder
	stop     func()
	usedPort atomic.Int64
	warnings strings.Builder
}

func balancer(name string, nodePort int) string {
	return serviceYAML("shop", name, "LoadBalancer", nodePort)
}

func atDesk(t *testing.T, test func(*testing.T, *desk)) {
	synctest.Test(t, func(t *testing.T) {
		d := &desk{memoryLog: newLog(t), dir: filepath.Join(t.TempDir(), "manifests")}
		d.namespace = "shop"
		d.write("a.yaml", balancer("a", 1))
		d.start()
		d.settle("added Service/a list", "fresh")
		test(t, d)
	})
}

func (d *desk) start() {
	config := d.config()
	config.Log = zerolog.New(&d.warnings)
	config.NodePortInUse = func(port int) bool { return int64(port) == d.usedPort.Load() }
	d.folder = NewFolder(d.dir, config)
	d.stop = start(d.t, d.folder.Run)
}

func (d *desk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *desk) write(name, text string) {
	d.t.Helper()
	must(d.t, os.MkdirAll(filepath.Dir(d.path(name)), 0o700))
	must(d.t, os.WriteFile(d.path(name), []byte(text), 0o600))
	must(d.t, os.Chtimes(d.path(name), time.Time{}, time.Now()))
}

// pass advances the fake clock.
func pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

// settle lets every grace run out, and expects exactly these lines.
func (d *desk) settle(want ...string) {
	d.t.Helper()
	pass(3 * maxSettleTime)
	d.expect(want...)
}

func (d *desk) expectErrors(files ...string) {
	d.t.Helper()
	var got []string
	for _, fault := range d.folder.Errors() {
		got = append(got, fault.File)
	}
	if !slices.Equal(got, files) {
		d.t.Errorf("errors %v, want them for %v", d.folder.Errors(), files)
	}
}

func TestFolderFollowsEdits(t *testing.T) {
	atDesk(t, func(t *testing.T, d *desk) {
		d.write("sub/b.yaml", ingressYAML("shop", "web", ourClass, "b", "")+serviceYAML("shop", "b", "NodePort", 2)+serviceYAML("shop", "c", "NodePort", 3))
		d.settle("added Service/b watch", "added Ingress/web watch")
		if file := d.object(events.KindIngress, "web").File; file != "sub/b.yaml" {
			t.Errorf("File is %q", file)
		}
		d.usedPort.Store(3)
		d.folder.Recheck()
		d.settle("added Service/c watch")
		d.write("a.yaml", "# a comment\n"+balancer("a", 1))
		d.settle()
		d.write("a.yaml", balancer("a", 4))
		d.settle("changed Service/a watch")
		d.write("a.yaml", "# nothing for now\n")
		d.settle("deleted Service/a watch")

		d.stop()
		d.start()
		d.settle("fresh")
		d.stop()
		must(t, os.RemoveAll(d.path("sub")))
		d.start()
		d.settle("deleted Service/b list", "deleted Service/c list", "deleted Ingress/web list", "fresh")
	})
}

func TestBadFileKeepsItsLastObjects(t *testing.T) {
	for name, spoil := range map[string]func(*desk){
		"empty":     func(d *desk) { d.write("a.yaml", "") },
		"cut short": func(d *desk) { d.write("a.yaml", balancer("a", 1)[:60]) },
		"misspelt":  func(d *desk) { d.write("a.yaml", strings.Replace(balancer("a", 1), "type", "tpye", 1)) },
		"unreadable": func(d *desk) {
			must(d.t, os.Symlink("nowhere", d.path(".new")))
			must(d.t, os.Rename(d.path(".new"), d.path("a.yaml")))
		},
		"renamed away and replaced by an empty one": func(d *desk) {
			must(d.t, os.Rename(d.path("a.yaml"), d.path("a.yaml~")))
			pass(2 * pollInterval)
			d.write("a.yaml", "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			atDesk(t, func(t *testing.T, d *desk) {
				spoil(d)
				d.write("b.yaml", balancer("b", 2))
				d.settle("added Service/b watch")
				pass(2 * defaultResync)
				d.expectErrors("a.yaml")
				d.stop()
				if n := strings.Count(d.warnings.String(), `"file":"a.yaml"`); n != 1 {
					t.Errorf("logged %d times, want once:\n%s", n, &d.warnings)
				}

				d.start()
				d.settle("fresh")
				must(t, os.Remove(d.path("b.yaml")))
				d.settle("deleted Service/b watch")
				must(t, os.Remove(d.path("a.yaml")))
				d.write("a.yaml", balancer("a", 3))
				d.settle("changed Service/a watch")
				d.expectErrors()
			})
		})
	}
}

func TestFileIsNotReadWhileItGrows(t *testing.T) {
	atDesk(t, func(_ *testing.T, d *desk) {
		text := "# generated\n"
		for range 100 {
			text += "# more\n"
			d.write("a.yaml", text)
			pass(pollInterval / 2)
		}
		d.write("a.yaml", text+balancer("a", 1))
		d.settle()
	})
}

func TestMovedObjectIsNotDeleted(t *testing.T) {
	for name, move := range map[string]func(*desk){
		"renamed": func(d *desk) { must(d.t, os.Rename(d.path("a.yaml"), d.path("0.yaml"))) },
		"cut, then pasted": func(d *desk) {
			d.write("a.yaml", "# moved\n")
			pass(absenceGrace / 2)
			d.write("0.yaml", balancer("a", 1))
		},
		"copied, then removed": func(d *desk) {
			d.write("0.yaml", balancer("a", 1))
			d.settle()
			d.expectErrors("0.yaml")
			must(d.t, os.Remove(d.path("a.yaml")))
		},
		"pasted with a slip": func(d *desk) {
			d.write("0.yaml", balancer("a", 1)+"\toops")
			must(d.t, os.Remove(d.path("a.yaml")))
			d.settle()
			d.stop()
			d.start()
			d.settle("fresh")
			d.write("0.yaml", balancer("a", 1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			atDesk(t, func(t *testing.T, d *desk) {
				move(d)
				d.settle("changed Service/a watch")
				d.expectErrors()
				if file := d.object(events.KindService, "a").File; file != "0.yaml" {
					t.Errorf("File is %q", file)
				}
			})
		})
	}
}

func TestRenameAndReplaceIsNoDeletion(t *testing.T) {
	atDesk(t, func(t *testing.T, d *desk) {
		must(t, os.Rename(d.path("a.yaml"), d.path("a.yaml~")))
		pass(3 * pollInterval)
		d.write("a.yaml", balancer("a", 1))
		d.settle()
	})
}

func TestNodePortStaysWithItsHolderUntilHandedOver(t *testing.T) {
	atDesk(t, func(_ *testing.T, d *desk) {
		d.write("0.yaml", balancer("b", 2))
		d.settle("added Service/b watch")
		d.write("0.yaml", balancer("b", 1))
		d.settle()
		d.expectErrors("0.yaml")
		d.write("a.yaml", balancer("a", 2))
		d.settle("changed Service/a watch", "changed Service/b watch")
		d.expectErrors()
	})
}

func TestMountedConfigMapIsFollowed(t *testing.T) {
	atDesk(t, func(t *testing.T, d *desk) {
		mount := func(version, text string) {
			d.write(version+"/team/b.yaml", text)
			must(t, os.Symlink(version, d.path("..data_tmp")))
			must(t, os.Rename(d.path("..data_tmp"), d.path("..data")))
		}
		mount("..1", balancer("b", 2))
		must(t, os.Symlink("..data/team", d.path("team")))
		d.settle("added Service/b watch")

		must(t, os.RemoveAll(d.path("..1")))
		d.settle()
		d.expectErrors("team")
		mount("..2", balancer("b", 3))
		d.settle("changed Service/b watch")
		d.expectErrors()
	})
}

func TestMissingFolderIsNotAnEmptyOne(t *testing.T) {
	atDesk(t, func(t *testing.T, d *desk) {
		d.write("b.yaml", balancer("b", 2))
		must(t, os.Rename(d.dir, d.dir+".away"))
		d.settle("stale")
		d.expectReason("no such file")
		must(t, os.Rename(d.dir+".away", d.dir))
		d.settle("added Service/b list", "fresh")
	})
}

func TestFolderRetriesAFailedAppend(t *testing.T) {
	atDesk(t, func(_ *testing.T, d *desk) {
		d.change(func() { d.broken = errors.New("disk full") })
		d.write("a.yaml", balancer("a", 2))
		d.settle("stale")
		d.expectReason("disk full")
		d.write("b.yaml", balancer("b", 3))
		d.change(func() { d.broken = nil })
		d.settle("changed Service/a watch", "added Service/b list", "fresh")
	})
}

func TestFolderReadsKeyPairsAfresh(t *testing.T) {
	atDesk(t, func(t *testing.T, d *desk) {
		crt, key := keypairtest.New(t, "shop.example")
		d.write("web.yaml", ingressYAML("shop", "web", ourClass, "a", "tls: [{secretName: tls}]"))
		d.write("tls.yaml", secretYAML("shop", "tls", crt, key))
		d.settle("added Secret/tls watch", "added Ingress/web watch")
		logged := d.object(events.KindSecret, "tls")
		if bundle, err := d.folder.KeyPair(t.Context(), logged.Ref, logged.Secret.Digest); err != nil || string(bundle) != crt+key {
			t.Errorf("got %d bytes, %v", len(bundle), err)
		}
		crt, key = keypairtest.New(t, "shop.example")
		d.write("tls.yaml", secretYAML("shop", "tls", crt, key))
		if _, err := d.folder.KeyPair(t.Context(), logged.Ref, logged.Secret.Digest); !errors.Is(err, kube.ErrPairChanged) {
			t.Errorf("after a renewal: got %v", err)
		}
		d.settle("changed Secret/tls watch")
	})
}
