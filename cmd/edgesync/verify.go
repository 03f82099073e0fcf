package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/archive"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/store"
)

// expectedHeads is the value of --expect.
type expectedHeads []store.Head

func (h *expectedHeads) register(cmd *cobra.Command) {
	cmd.Flags().Var(h, "expect", "a head noted earlier, which the log must still have; may be repeated")
}

func (h *expectedHeads) String() string { return "" }
func (h *expectedHeads) Type() string   { return "SEQ:HASH" }

func (h *expectedHeads) Set(value string) error {
	number, hash, _ := strings.Cut(strings.TrimSpace(value), ":")
	seq, err := strconv.ParseUint(number, 10, 64)
	head := store.Head{Seq: events.Seq(seq)}
	err = errors.Join(err, head.Hash.UnmarshalText([]byte(hash)))
	emptyLogWithHash := seq == 0 && head.Hash != (store.Hash{})
	if err != nil || emptyLogWithHash {
		return errors.New("write a sequence, a colon and 64 hex digits, as verify and the daemon print them")
	}
	*h = append(*h, head)
	return nil
}

// verification is what verify found in a store, an archive or an export.
type verification struct {
	// report is the JSON form, and print writes the text.
	report any
	print  func(io.Writer)
	faults []journal.Fault
	notes  []string
	// logHint is the next step after a fault in the records.
	logHint string
}

func newVerify() *cobra.Command {
	var f readFlags
	var expected expectedHeads
	var keys publicKeys
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that a store, an archive or an export is whole",
		Long: `Check the file's pages, the log's hash chain and indexes, each pool document,
the snapshots and the stored desired pools, and print the head as SEQ:HASH.

Whoever can write the file can also make a new chain. Only a head that was noted
elsewhere, and is given to --expect, shows that.

Of an archive, check each segment's signature, place and records, and print where
each series ends. Of an export in JSON, check the chain.

The exit code is 0 if all is sound, 2 for a fault, and 1 if it cannot tell.`,
		Example: `  edgesync verify
  edgesync verify --data-dir monday.db --expect "$(cat monday.head)"
  edgesync verify --data-dir s3://audit/edgesync --key "$(cat master-1.pub)"`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			relaxGC()
			v, err := verifyAny(cmd.Context(), f.path(), keys, expected)
			if err != nil {
				return err
			}
			if f.output != jsonOutput {
				v.print(cmd.OutOrStdout())
			} else if err := display.JSON(cmd.OutOrStdout(), v.report); err != nil {
				return err
			}
			printNotes(cmd.ErrOrStderr(), v.notes)
			if len(v.faults) == 0 {
				return nil
			}
			display.Linef(cmd.ErrOrStderr(), "hint: %s", cmp.Or(faultHints[v.faults[0].Part], v.logHint))
			return errDifferences
		},
	}
	f.register(cmd)
	cmd.Flag("data-dir").Usage = "the daemon's data `folder`, a backup, an archive or an export (default $EDGESYNC_DATA_DIR, else " + defaultDataDir + ")"
	expected.register(cmd)
	keys.register(cmd)
	return cmd
}

var faultHints = map[journal.Part]string{
	journal.InDerived: `the log itself is sound; take a backup, stop the daemon and run "edgesync restore --force" on it, ` +
		"which drops what was derived",
	journal.InExpected: "this is another store, or a backup was restored since, or the log was rewritten",
}

func verifyAny(ctx context.Context, path string, keys publicKeys, expected []store.Head) (verification, error) {
	switch format := exportFormatOf(path); {
	case archive.Is(path):
		return verifyArchive(ctx, path, keys, expected)
	case len(keys) > 0:
		return verification{}, fmt.Errorf("only an archive is signed, and %s is none; give --data-dir what the daemon has as --archive", path)
	case format == jsonOutput:
		return verifyExport(ctx, path, expected)
	case format == csvOutput:
		return verification{}, fmt.Errorf(`%s is CSV, which lacks most of what was hashed; use "edgesync export -o json"`, path)
	}
	return verifyStore(ctx, path, expected)
}

func verifyStore(ctx context.Context, path string, expected []store.Head) (verification, error) {
	var v *journal.Verdict
	log, err := store.OpenReader(path)
	if damage := new(store.DamageError); errors.As(err, &damage) {
		v = &journal.Verdict{Faults: []journal.Fault{{Part: journal.InLog, Reason: damage.Reason}}, Notes: []string{}}
	} else if err != nil {
		return verification{}, err
	} else if v, err = journal.Verify(ctx, log, expected...); err != nil {
		return verification{}, err
	}
	summary := fmt.Sprintf("%s, %s, %s, %s", display.Count(int(v.Head.Seq-v.Checkpoint.Seq), "record"),
		display.Count(v.Documents, "pool document"), display.Count(v.Snapshots, "snapshot"), display.Count(v.Pools, "desired pool"))
	return verification{
		report: v, faults: v.Faults, notes: v.Notes, print: func(w io.Writer) { printVerdict(w, v, summary, expected) },
		logHint: hintFor(store.ErrDamaged),
	}, nil
}

func printVerdict(w io.Writer, v *journal.Verdict, summary string, expected []store.Head) {
	printFaults(w, v.Faults)
	if !v.OK {
		if bad := v.Faults[0]; bad.Part == journal.InLog && bad.Seq != 0 {
			display.Linef(w, "first bad sequence: %d", bad.Seq)
		}
		if v.Head.Seq != 0 {
			display.Linef(w, "the chain holds up to %s", v.Head)
		}
		return
	}
	display.Linef(w, "ok: %s", summary)
	printHeld(w, expected)
	if c := v.Checkpoint; c.Seq != 0 {
		display.Linef(w, "checkpoint %s, digest %s", c.Head, c.Digest)
	}
	fmt.Fprintf(w, "head %s\n", v.Head)
}

func printFaults(w io.Writer, faults []journal.Fault) {
	for _, fault := range faults {
		display.Linef(w, "fault: %s", fault.Reason)
	}
}

func printHeld(w io.Writer, expected []store.Head) {
	for _, head := range expected {
		display.Linef(w, "holds %s", head)
	}
}
