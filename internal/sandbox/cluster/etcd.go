package cluster

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"runtime"
	"strings"
)

const etcdDir = "etcd"

func (c *Cluster) etcdURL() string { return "http://" + c.etcdPort.address() }

func (c *Cluster) startEtcd(ctx context.Context) (err error) {
	peerURL := "http://" + c.peerPort.address()
	cmd := exec.Command(c.etcdPath,
		"--name=sandbox",
		"--data-dir="+c.path(etcdDir),
		"--listen-client-urls="+c.etcdURL(),
		"--advertise-client-urls="+c.etcdURL(),
		"--listen-peer-urls="+peerURL,
		"--initial-advertise-peer-urls="+peerURL,
		"--initial-cluster=sandbox="+peerURL,
		"--logger=zap",
		"--unsafe-no-fsync",
		// A lone member still waits out an election before it serves.
		"--heartbeat-interval=20",
		"--election-timeout=200",
	)
	// An inherited ETCD_ variable would act as a flag. This one lets releases
	// before 3.5 start on Arm.
	cmd.Env = []string{"ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH}
	c.etcd, err = launch(ctx, cmd, c.path("etcd.log"), c.touchEtcd)
	return err
}

func (c *Cluster) stopEtcd() {
	if c.etcd != nil {
		c.etcd.kill()
		c.etcd = nil
	}
}

// touchEtcd writes a key outside Kubernetes' prefix. Success shows that etcd
// serves, and that every earlier write has reached its write-ahead log: etcd
// may acknowledge a write just before logging it, but not before logging the
// one that preceded it.
func (c *Cluster) touchEtcd(ctx context.Context) error {
	const put = `{"key": "c2FuZGJveA=="}` // "sandbox"
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.etcdURL()+"/v3/kv/put", strings.NewReader(put))
	if err != nil {
		return err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("write to etcd: %s", resp.Status)
	}
	return nil
}
