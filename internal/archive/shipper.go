package archive

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/system/wait"
	"github.com/edgesync/edgesync/store"
)

const (
	// shipEvery makes one segment of a burst, and leaves the upload 6 of the 10
	// seconds that a record may take.
	shipEvery = 4 * time.Second
	// sealEvery is how often the head of an idle log is signed again.
	sealEvery = 55 * time.Minute
)

// Config says what a [Shipper] ships, and where.
type Config struct {
	Store *store.Store
	// Location is a folder or an s3:// URL.
	Location string
	// KeyFile is made if it does not exist.
	KeyFile string
	Replica string
	Log     zerolog.Logger
}

// Shipper copies a log to an archive. It reads the store as any reader does, so
// no append waits for the archive. Only Lag may be called concurrently.
type Shipper struct {
	config Config
	bucket bucket
	key    *Key
	// keyFailed says that the key's file was unreadable the last time.
	keyFailed bool

	// last is the seal of the series' last segment. Before the first, it has
	// only the name.
	last atomic.Pointer[seal]
	// stored is the store's mark, which may be behind last.
	stored store.ArchiveMark
	// resumed says that the archive is known to end with last.
	resumed bool
}

// NewShipper reads or makes the key. It does not reach for the archive.
func NewShipper(config Config) (s *Shipper, err error) {
	s = &Shipper{config: config}
	if s.bucket, err = openBucket(config.Location); err != nil {
		return nil, fmt.Errorf("archive %s: %w", config.Location, err)
	}
	if s.key, err = EnsureKey(config.KeyFile); err != nil {
		return nil, err
	}
	if s.stored, err = config.Store.ArchiveMark(); err != nil {
		return nil, err
	}
	s.last.Store(&seal{Series: s.stored.Series, Segment: s.stored.Segment, Head: store.Head{Seq: s.stored.Seq}})
	return s, nil
}

// Run ships until ctx ends. It tries again after any error.
func (s *Shipper) Run(ctx context.Context) error {
	log := s.config.Log.With().Str("archive", s.config.Location).Logger()
	log.Info().Str("publicKey", s.key.Public).Msg("archiving the log")
	var warned time.Time
	for {
		started := time.Now()
		err := s.Ship(ctx)
		switch {
		case ctx.Err() != nil:
		case err != nil && time.Since(warned) > 10*time.Minute:
			log.Warn().Err(err).Msg("cannot ship to the archive; the store keeps the records meanwhile")
			warned = time.Now()
		case err == nil && !warned.IsZero():
			log.Info().Msg("the archive has caught up")
			warned = time.Time{}
		}
		if wait.Sleep(ctx, shipEvery-time.Since(started)) != nil {
			return nil
		}
	}
}

// Lag returns for how long the oldest record or signed head that is due has not
// been in the archive.
func (s *Shipper) Lag() time.Duration {
	last := s.last.Load()
	next := last.Head.Seq + 1
	if first, err := s.config.Store.First(); err == nil {
		next = max(next, first.Seq)
	}
	var lag time.Duration
	if record, err := s.config.Store.Record(next); err == nil {
		lag = time.Since(record.Time)
	}
	if !last.Time.IsZero() {
		lag = max(lag, time.Since(last.Time)-sealEvery)
	}
	return max(lag, 0)
}

// Ship brings the archive up to the log's present head.
func (s *Shipper) Ship(ctx context.Context) error {
	s.rereadKey()
	err := s.ship(ctx)
	if errors.Is(err, fs.ErrExist) { // an upload whose answer was lost, or a copy of this store
		err = s.ship(ctx)
	}
	return err
}

func (s *Shipper) ship(ctx context.Context) error {
	head, err := s.config.Store.Head()
	if err != nil {
		return err
	}
	if !s.resumed {
		if err := s.resume(ctx); err != nil {
			return err
		}
	}
	// On a full disk the mark cannot be stored, and the records matter most.
	unstored := s.storeMark()
	for s.isDue(head.Seq) {
		s.resumed = false
		if err := s.shipSegment(ctx, head.Seq); err != nil {
			return err
		}
		s.resumed = true
		unstored = s.storeMark()
	}
	return unstored
}

func (s *Shipper) isDue(head events.Seq) bool {
	last := s.last.Load()
	stale := last.Key != s.key.Public || time.Since(last.Time) >= sealEvery
	return head > last.Head.Seq || (head > 0 && stale)
}

// rereadKey picks up a rotation.
func (s *Shipper) rereadKey() {
	key, err := ReadKey(s.config.KeyFile)
	if err != nil && !s.keyFailed {
		s.config.Log.Warn().Err(err).Msg("cannot read the signing key; signing with the last one")
	}
	s.keyFailed = err != nil
	if err == nil && key.Public != s.key.Public {
		s.config.Log.Info().Str("publicKey", key.Public).Msg("the signing key has changed")
		s.key = key
		s.resumed = false
	}
}

// resume finds where the series ends, which is past the mark after a crash. It
// starts a new one unless this log and this key can go on from there.
func (s *Shipper) resume(ctx context.Context) error {
	known := s.last.Load()
	if known.Series == "" {
		return s.startSeries("the store has none")
	}
	for number := max(known.Segment, 1); ; number++ {
		name := segmentName(known.Series, number)
		packed, err := s.bucket.get(ctx, name)
		absent := errors.Is(err, fs.ErrNotExist)
		switch {
		case absent && number > known.Segment:
			s.resumed = true
			return nil
		case absent:
			return s.startSeries(name + " is not in the archive")
		case err != nil:
			return fmt.Errorf("read %s: %w", name, err)
		}
		_, found, err := unpackSegment(packed)
		if err != nil || found.Series != known.Series || found.Segment != number {
			return s.startSeries(name + " is damaged")
		}
		if !descends(s.key.Public, []string{found.Key}, s.key.rotations) {
			return s.startSeries(name + " is signed by another key")
		}
		err = s.config.Store.Holds(found.Head)
		if errors.Is(err, store.ErrReplaced) || errors.Is(err, store.ErrCompacted) {
			return s.startSeries(name + " ends with a record that the store does not have")
		}
		if err != nil {
			return err
		}
		s.last.Store(&found)
	}
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// startSeries picks a name that no other daemon has, and stores it before it is
// used, so that a crash does not leave a series behind.
func (s *Shipper) startSeries(reason string) error {
	replica := cmp.Or(notInName.ReplaceAllString(s.config.Replica, "-"), "edgesync")
	name := fmt.Sprintf("%.64s-%s-%.8s", replica, time.Now().UTC().Format("20060102T150405Z"), strings.ToLower(rand.Text()))
	s.config.Log.Info().Str("series", name).Str("reason", reason).Msg("starting a new series in the archive")
	s.last.Store(&seal{Series: name})
	s.resumed = true
	return s.storeMark()
}

func (s *Shipper) storeMark() error {
	last := s.last.Load()
	mark := store.ArchiveMark{Series: last.Series, Segment: last.Segment, Seq: last.Head.Seq}
	if mark == s.stored {
		return nil
	}
	if err := s.config.Store.SetArchiveMark(mark); err != nil {
		return err
	}
	s.stored = mark
	return nil
}

// shipSegment ships the next records, up to a sequence or the size of a segment.
func (s *Shipper) shipSegment(ctx context.Context, to events.Seq) error {
	last := s.last.Load()
	next := seal{Series: last.Series, Segment: last.Segment + 1, Replica: s.config.Replica, Time: time.Now().UTC(), Key: s.key.Public}
	if last.Key != next.Key {
		next.Rotations = s.key.rotations
	}
	lines, head, err := s.linesAfter(ctx, last, to)
	if err != nil {
		return err
	}
	next.Head = head
	if next.Cluster, err = s.config.Store.Cluster(); err != nil {
		return err
	}
	name := segmentName(next.Series, next.Segment)
	packed, err := packSegment(lines, next, s.key)
	if err == nil {
		err = s.bucket.put(ctx, name, packed)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	s.last.Store(&next)
	return nil
}

// linesAfter returns the lines of the segment after last, and the head at their end.
func (s *Shipper) linesAfter(ctx context.Context, last *seal, to events.Seq) (lines []byte, head store.Head, err error) {
	head = last.Head
	if last.Segment == 0 {
		origin, err := s.config.Store.Origin(ctx)
		if err != nil {
			return nil, head, err
		}
		if lines, err = originLines(origin); err != nil {
			return nil, head, err
		}
		head = origin.Last
		to = max(to, head.Seq+1) // a compaction may have passed it
	}
	for record, err := range s.config.Store.Records(head.Seq+1, to) {
		if err != nil {
			return nil, head, err
		}
		lines = AppendLine(lines, record.JSON, record.Hash)
		head = headOf(&record)
		if len(lines) >= segmentSize {
			break
		}
	}
	return lines, head, nil
}
