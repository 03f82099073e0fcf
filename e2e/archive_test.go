package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/nodes"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

const s3Secret = "not-to-be-logged"

// startS3 runs SeaweedFS with the bucket "audit", on a loopback address of its
// own, and points edgesync at it.
func (e *env) startS3() *world.Process {
	e.t.Helper()
	program := toolstest.Require(e.t, tools.SeaweedFS)
	lease, err := nodes.NewLease()
	if err != nil {
		e.t.Fatal(err)
	}
	e.t.Cleanup(lease.Release)
	ip, dir := lease.IP().String(), e.t.TempDir()
	account := []string{"AWS_ACCESS_KEY_ID=edgesync", "AWS_SECRET_ACCESS_KEY=" + s3Secret}
	cmd := exec.Command(program, "server", "-dir=.", "-ip="+ip, "-ip.bind="+ip, "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=16", "-volume.max=32", "-volume.minFreeSpace=1MiB",
		"-filer.localSocket=filer.sock", "-s3", "-s3.ip.bind="+ip, "-s3.port.iceberg=0", "-s3.localSocket=s3.sock")
	ports := freePorts(e.t, ip, "master", "volume", "filer", "s3")
	for flag, port := range ports {
		cmd.Args = append(cmd.Args, flag+"="+port)
		// It also listens on a socket that it names after the port, in no other folder.
		e.t.Cleanup(func() {
			left, _ := filepath.Glob("/tmp/seaweedfs-*-grpc-" + port + ".sock")
			for _, socket := range left {
				_ = os.Remove(socket)
			}
		})
	}
	cmd.Dir = dir
	cmd.Env = append([]string{"HOME=" + dir, "TMPDIR=" + dir}, account...)
	server, err := world.Spawn(cmd)
	if err != nil {
		e.t.Fatal(err)
	}
	e.t.Cleanup(server.Kill)
	endpoint := net.JoinHostPort(ip, ports["-s3.port"])
	e.Env = append([]string{"AWS_ENDPOINT_URL=http://" + endpoint}, account...)

	client, err := minio.New(endpoint, &minio.Options{Creds: credentials.NewStaticV4("edgesync", s3Secret, ""), MaxRetries: 1})
	if err != nil {
		e.t.Fatal(err)
	}
	e.eventually("a bucket", func(ctx context.Context) error { return client.MakeBucket(ctx, "audit", minio.MakeBucketOptions{}) })
	e.eventually("a first object", func(ctx context.Context) error {
		_, err := client.PutObject(ctx, "audit", "prod/README", strings.NewReader("x"), 1, minio.PutObjectOptions{})
		return err
	})
	return server
}

// freePorts returns a free port for each of the two flags of SeaweedFS's parts.
func freePorts(t *testing.T, ip string, parts ...string) map[string]string {
	t.Helper()
	ports := map[string]string{}
	for _, part := range parts {
		for _, flag := range []string{"-" + part + ".port", "-" + part + ".port.grpc"} {
			listener, err := net.Listen("tcp", net.JoinHostPort(ip, "0"))
			if err != nil {
				t.Fatal(err)
			}
			defer listener.Close()
			_, ports[flag], _ = net.SplitHostPort(listener.Addr().String())
		}
	}
	return ports
}

// in returns an env whose commands read another --data-dir.
func (e *env) in(dataDir string) *env {
	other := *e
	other.dataDir = dataDir
	return &other
}

// waitArchived waits until an archive is sound and has the log's present head.
func (e *env) waitArchived(location string, flags ...string) {
	e.t.Helper()
	_, head, _ := strings.Cut(e.output("verify"), "\nhead ")
	e.eventually("the archive to have "+head, func(context.Context) error {
		if out := e.in(location).command(append([]string{"verify", "--expect", head}, flags...)...); out.Code != 0 {
			return fmt.Errorf("%s%s", out.Stdout, out.Stderr)
		}
		return nil
	})
}

func TestHistoryOutlivesTheDataFolder(t *testing.T) {
	t.Parallel()
	const location = "s3://audit/prod"
	e := newEnv(t, setup{})
	server := e.startS3()
	e.run("--archive", location)
	key := strings.TrimSpace(e.output("key"))

	server.Signal(syscall.SIGSTOP)
	e.routeTo(service{name: "a"}) // an archive that hangs holds up no sync
	server.Signal(syscall.SIGCONT)
	e.waitArchived(location, "--key", key)
	shipped := e.head()
	e.routeTo(service{name: "b"})
	e.kill()
	killed, before := time.Now(), e.log()
	if strings.Contains(e.daemon.Logs(), s3Secret) || strings.Contains(e.daemon.Logs(), "PRIVATE") {
		t.Error("the daemon has logged a secret")
	}
	if err := os.RemoveAll(e.DataDir()); err != nil {
		t.Fatal(err)
	}

	noWrites := e.noWrites()
	e.output("restore", location, "--key", key)
	after := e.log()
	kept := len(after) - 1
	if after[kept].Type != events.StoreRestored || events.Seq(kept) < shipped {
		t.Fatalf("%d records were shipped, and the restored log ends with %+v", shipped, after[kept])
	}
	if diff := cmp.Diff(before[:kept], after[:kept]); diff != "" {
		t.Errorf("the log (-before +restored):\n%s", diff)
	}
	if kept < len(before) && killed.Sub(before[kept].Time) > 10*time.Second {
		t.Errorf("record %d is lost, and was %s old", kept+1, killed.Sub(before[kept].Time))
	}

	e.run("--archive", location)
	e.waitLogged(after[kept].Seq, events.ViewSynced, events.Ref{})
	e.waitIdle()
	e.stop()
	noWrites("after the restore")
	// The key went with the folder, so the new series has another.
	e.waitArchived(location, "--key", key, "--key", strings.TrimSpace(e.output("key")))
	if out := e.in(location).command("verify", "--key", key); out.Code != 2 {
		t.Errorf("with only the lost key, verify gives %+v", out)
	}
}

func TestReleasedStoreIsArchivedFromItsFirstRecord(t *testing.T) {
	t.Parallel()
	for name, file := range map[string]string{"whole": "whole.db", "compacted": "store.db"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t, setup{})
			released, location := filepath.Join(storeOfFormat(1), file), e.Path("archive")
			want := e.in(released).output("export")
			if err := os.MkdirAll(e.DataDir(), 0o700); err != nil {
				t.Fatal(err)
			}
			data, err := os.ReadFile(released)
			if err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(filepath.Join(e.DataDir(), "edgesync.db"), data, 0o600); err != nil {
				t.Fatal(err)
			}
			e.run("--archive", location, "--dry-run")
			e.stop()
			e.waitArchived(location, "--key", strings.TrimSpace(e.output("key")))

			restored := e.in(e.Path("restored"))
			restored.output("restore", location)
			if got := restored.output("export"); !strings.HasPrefix(got, want) {
				t.Errorf("the log (-released +restored):\n%s", cmp.Diff(want, got))
			}

			// This is before the record that tells of a checkpoint.
			first := fmt.Sprint(e.log()[0].Seq)
			early := e.in(e.Path("early"))
			early.output("restore", location, "--to", first)
			early.output("verify")
			if got, want := early.output("export", "--until", first), e.output("export", "--until", first); got != want {
				t.Errorf("the first record is %s, want %s", got, want)
			}
		})
	}
}
