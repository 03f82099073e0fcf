package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/edgesync/edgesync/internal/archive"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/store"
)

// withoutByteOrderMark also decodes the UTF-16 that some shells redirect into.
func withoutByteOrderMark(r io.Reader) *bufio.Reader {
	return bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
}

// exportFormatOf returns the format of the export at path, or "" for anything else.
func exportFormatOf(path string) outputFormat {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := withoutByteOrderMark(file).Peek(len(csvHeader))
	switch {
	case strings.HasPrefix(string(start), "{"), strings.HasPrefix(string(start), "["):
		return jsonOutput
	case strings.HasPrefix(string(start), "seq,time,"):
		return csvOutput
	}
	return ""
}

func verifyExport(ctx context.Context, path string, expected []store.Head) (verification, error) {
	file, err := os.Open(path)
	if err != nil {
		return verification{}, err
	}
	defer file.Close()
	v := &journal.Verdict{Faults: []journal.Fault{}, Notes: []string{}}
	held := make([]bool, len(expected))
	err = archive.WalkExport(ctx, withoutByteOrderMark(file), func(head store.Head) {
		if v.First == 0 {
			v.First = head.Seq
		}
		v.Head = head
		for i, want := range expected {
			if want.Seq == head.Seq && want.Hash == head.Hash {
				held[i] = true
			}
		}
	})
	if damage, isDamage := errors.AsType[*store.DamageError](err); isDamage {
		v.Faults = append(v.Faults, journal.Fault{Part: journal.InLog, Seq: damage.Seq, Reason: damage.Reason})
	} else if err != nil {
		return verification{}, fmt.Errorf("read %s: %w", path, err)
	}
	for i, want := range expected {
		switch {
		case held[i] || want.Seq == 0 || err != nil:
		case want.Seq < v.First:
			return verification{}, fmt.Errorf("check the head at %d: the export starts at %d, so expect a later one, or verify the archive", want.Seq, v.First)
		default:
			v.Faults = append(v.Faults, journal.Fault{Part: journal.InExpected, Seq: want.Seq, Reason: "the export does not have the head " + want.String()})
		}
	}
	if v.First > 1 {
		v.Notes = append(v.Notes, fmt.Sprintf("the export starts at record %d, which cannot be checked without the one before", v.First))
	}
	v.OK = len(v.Faults) == 0
	summary := "an export of " + display.Count(int(v.Head.Seq-v.First+1), "record")
	return verification{
		report: v, faults: v.Faults, notes: v.Notes, print: func(w io.Writer) { printVerdict(w, v, summary, expected) },
		logHint: `only what "export -o json" wrote of one store or series, without --pool and --object, is a whole chain; export it again`,
	}, nil
}
