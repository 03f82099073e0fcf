package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// Snapshot is a copy of etcd's data, kept in the cluster's folder. It can be
// restored any number of times.
type Snapshot struct {
	dir string
}

// Snapshot copies etcd's data, with every write that has been acknowledged.
// etcd is down for the moment that this takes; the API server stays up.
func (c *Cluster) Snapshot(ctx context.Context) (Snapshot, error) {
	var s Snapshot
	err := c.control("snapshot etcd", func() (err error) {
		if err := c.touchEtcd(ctx); err != nil {
			return err
		}
		if s.dir, err = os.MkdirTemp(c.dir, "snapshot-"); err != nil {
			return err
		}
		c.stopEtcd()
		copyErr := os.CopyFS(s.dir, os.DirFS(c.path(etcdDir)))
		return errors.Join(copyErr, c.startEtcd(ctx))
	})
	if err != nil {
		return Snapshot{}, err
	}
	return s, nil
}

// Restore takes the cluster back to a snapshot, as an operator does after a
// disaster: objects and resource versions both go back. It restarts the API
// server if that was running.
func (c *Cluster) Restore(ctx context.Context, s Snapshot) error { return c.restore(ctx, s, true) }

// RestoreEtcdAlone is Restore by an operator who leaves the API server running.
// Its watch cache then still holds what etcd has lost.
func (c *Cluster) RestoreEtcdAlone(ctx context.Context, s Snapshot) error {
	return c.restore(ctx, s, false)
}

func (c *Cluster) restore(ctx context.Context, s Snapshot, restart bool) error {
	return c.control("restore etcd", func() error {
		if _, err := os.Stat(s.dir); err != nil {
			return fmt.Errorf("find snapshot: %w", err)
		}
		restart = restart && c.apiServer != nil
		if restart {
			c.stopAPIServer()
		}
		c.stopEtcd()
		data := c.path(etcdDir)
		if err := os.RemoveAll(data); err != nil {
			return err
		}
		// etcd wants its folder private, which CopyFS would not make it.
		if err := os.Mkdir(data, 0o700); err != nil {
			return err
		}
		if err := os.CopyFS(data, os.DirFS(s.dir)); err != nil {
			return err
		}
		if err := c.startEtcd(ctx); err != nil || !restart {
			return err
		}
		return c.startAPIServer(ctx)
	})
}
