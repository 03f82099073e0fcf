package store

import (
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"slices"
)

// Each change of an object logs all of it, and the paths of a large Ingress are
// much alike. So such a record is stored in DEFLATE. Its hash is that of the JSON.
const (
	// compressedMark stands before the compressed JSON. No JSON starts with it.
	compressedMark = 0x01
	// The sizes of a record that is compressed lie between these. The upper one
	// bounds what a damaged record can inflate to.
	minCompressed, maxCompressed = 4 << 10, 16 << 20
)

// encodeRecord returns a value of logBucket.
func encodeRecord(record *Record) []byte {
	if record.Object == nil || len(record.JSON) < minCompressed || len(record.JSON) > maxCompressed {
		return slices.Concat(record.Hash[:], record.JSON)
	}
	value := bytes.NewBuffer(slices.Concat(record.Hash[:], []byte{compressedMark}))
	// The level is valid and a Buffer takes every write, so none of these fails.
	w, _ := flate.NewWriter(value, flate.DefaultCompression)
	_, _ = w.Write(record.JSON)
	_ = w.Close()
	return value.Bytes()
}

// storedJSON returns the JSON in what follows a record's hash.
func storedJSON(stored []byte) ([]byte, error) {
	compressed, isCompressed := bytes.CutPrefix(stored, []byte{compressedMark})
	if !isCompressed {
		return stored, nil
	}
	text, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(compressed)), maxCompressed+1))
	if len(text) > maxCompressed {
		return nil, errors.New("it inflates to more than any record that is compressed")
	}
	return text, err
}
