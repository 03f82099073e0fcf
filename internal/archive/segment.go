// Package archive keeps a log outside its machine, in a folder or in S3, and
// rebuilds stores from there.
//
// An archive has a series for each hash chain: a folder of numbered segments,
// none of which is ever replaced. A segment has the lines of an export and then
// a signed head. docs/auditors/archive.md specifies the format.
package archive

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/edgesync/edgesync/store"
)

const (
	// segmentSize is how many bytes of lines end a segment.
	segmentSize = 4 << 20
	// maxSegment limits a segment, packed and unpacked. It leaves room for the
	// checkpoint that a compacted log starts with.
	maxSegment = 256 << 20

	segmentSuffix = ".jsonl.gz"
	// sealTitle starts the text of a signed head. A seal follows it as one line.
	sealTitle = "edgesync segment 1\n"
)

func segmentName(series string, number uint64) string {
	return path.Join(series, fmt.Sprintf("%012d%s", number, segmentSuffix))
}

// parseSegmentName undoes segmentName. It gives 0 for any other name.
func parseSegmentName(name string) (series string, number uint64) {
	series = path.Dir(name)
	number, _ = strconv.ParseUint(strings.TrimSuffix(path.Base(name), segmentSuffix), 10, 64)
	if strings.Contains(series, "/") || segmentName(series, number) != name {
		return "", 0
	}
	return series, number
}

// seal is what a segment's signature covers.
type seal struct {
	Series  string        `json:"series"`
	Segment uint64        `json:"segment"`
	Replica string        `json:"replica"`
	Cluster store.Cluster `json:"cluster"`
	// Time is when it was signed, and Head the last record of the series so far.
	Time time.Time  `json:"time"`
	Head store.Head `json:"head"`
	// Lines is the SHA-256 of all lines before the signed one.
	Lines store.Hash `json:"lines"`
	Key   string     `json:"key"`
	// Rotations lead to Key. They are in the first segment that it signs.
	Rotations []string `json:"rotations,omitempty"`
}

// signedLine is the last line of a segment.
type signedLine struct {
	Note string `json:"signed"`
}

// originLine starts the series of a compacted log. The carried records follow it.
type originLine struct {
	Last store.Head `json:"origin"`
	Fold []byte     `json:"fold"`
}

func appendJSON(lines []byte, value any) ([]byte, error) {
	text, err := json.Marshal(value)
	return append(append(lines, text...), '\n'), err
}

// originLines returns nothing for a log that is whole.
func originLines(origin store.Origin) ([]byte, error) {
	if origin.Last.Seq == 0 {
		return nil, nil
	}
	lines, err := appendJSON(nil, originLine{origin.Last, origin.Fold})
	for _, record := range origin.Carried {
		lines = AppendLine(lines, record.JSON, record.Hash)
	}
	return lines, err
}

// packSegment completes a seal, signs it, and returns the segment.
func packSegment(lines []byte, s seal, key *Key) ([]byte, error) {
	s.Lines = sha256.Sum256(lines)
	s.Key = key.Public
	text, err := appendJSON([]byte(sealTitle), s)
	if err != nil {
		return nil, err
	}
	signed, err := key.sign(string(text))
	if err != nil {
		return nil, err
	}
	lines, err = appendJSON(lines, signedLine{signed})
	if err != nil {
		return nil, err
	}
	if len(lines) > maxSegment {
		return nil, errTooLarge
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = w.Write(lines)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", maxSegment>>20)

// unpackSegment returns a segment's lines, and the seal that covers them. That
// is signed by the key that it names, which the caller still has to trust.
func unpackSegment(packed []byte) (lines []byte, s seal, err error) {
	var text []byte
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		text, err = readObject(r)
	}
	if max(len(packed), len(text)) > maxSegment {
		return nil, s, errTooLarge
	}
	if err != nil {
		return nil, s, fmt.Errorf("it cannot be unpacked: %w", err)
	}

	end := bytes.LastIndexByte(bytes.TrimSuffix(text, []byte("\n")), '\n') + 1
	lines = text[:end]
	var signed signedLine
	_ = json.Unmarshal(text[end:], &signed) // any other line leaves no note
	sealed := noteLines(signed.Note, sealTitle)
	switch {
	case len(sealed) != 1 || json.Unmarshal([]byte(sealed[0]), &s) != nil:
		return nil, s, errors.New("it does not end with a signed head that this release can read")
	case !signedBy(signed.Note, s.Key):
		return nil, s, errors.New("its head does not match its signature")
	case sha256.Sum256(lines) != s.Lines:
		return nil, s, errors.New("its records are not those that were signed")
	}
	return lines, s, nil
}

// parseLines reads a segment's lines. It checks no hash.
func parseLines(lines []byte) (origin store.Origin, records []store.Record, err error) {
	number := 0
	for line := range bytes.Lines(lines) {
		number++
		if number == 1 && bytes.HasPrefix(line, []byte(`{"origin":`)) {
			var first originLine
			if err := json.Unmarshal(line, &first); err != nil {
				return origin, nil, fmt.Errorf("its first line is unreadable: %w", err)
			}
			origin = store.Origin{Last: first.Last, Fold: first.Fold}
			continue
		}
		record, err := parseLine(bytes.TrimSuffix(line, []byte("\n")))
		if err != nil {
			return origin, nil, fmt.Errorf("line %d is not a record: %w", number, err)
		}
		carried := len(records) == 0 && record.Seq > 0 && record.Seq <= origin.Last.Seq
		if carried {
			origin.Carried = append(origin.Carried, record)
		} else {
			records = append(records, record)
		}
	}
	return origin, records, nil
}
