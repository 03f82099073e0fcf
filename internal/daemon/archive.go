package daemon

import (
	"context"
	"time"

	"github.com/edgesync/edgesync/internal/archive"
	"github.com/edgesync/edgesync/store"
)

// lastShipment is how long a daemon that stops waits for the archive.
const lastShipment = 3 * time.Second

// wireArchive makes the shipper. Without an archive, it lets compaction remove
// the records that an earlier run kept for one.
func (d *daemon) wireArchive() (err error) {
	o, s := &d.options, d.journal.Store
	if o.Archive != "" {
		d.shipper, err = archive.NewShipper(archive.Config{Store: s, Location: o.Archive, KeyFile: o.SigningKeyFile, Replica: o.Identity, Log: d.log})
		return err
	}
	mark, err := s.ArchiveMark()
	if err != nil || mark.Series == "" {
		return err
	}
	// This fails on a full disk, with which the daemon still has to start.
	err = s.SetArchiveMark(store.ArchiveMark{})
	d.log.Warn().Err(err).Str("series", mark.Series).Msg("the log is no longer archived, since there is no --archive")
	return nil
}

// shipRest ships the records of a clean stop.
func (d *daemon) shipRest(ctx context.Context) {
	if d.shipper == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastShipment)
	defer cancel()
	if err := d.shipper.Ship(ctx); err != nil {
		d.log.Warn().Err(err).Msg("the last records are not in the archive; the next start ships them")
	}
}
