package main

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/events"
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

func newVerify() *cobra.Command {
	var f readFlags
	var expected expectedHeads
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that the store is whole",
		Long: `Check the file's pages, the log's hash chain and indexes, each pool document,
the snapshots and the stored desired pools, and print the head as SEQ:HASH.

Whoever can write the file can also make a new chain. Only a head that was noted
elsewhere, and is given to --expect, shows that.

The exit code is 0 for a sound store, 2 for a fault, and 1 if it cannot tell.`,
		Example: `  edgesync verify
  edgesync verify --data-dir monday.db --expect "$(cat monday.head)"`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			relaxGC()
			var verdict *journal.Verdict
			log, err := f.open()
			if damage := new(store.DamageError); errors.As(err, &damage) {
				verdict = &journal.Verdict{Faults: []journal.Fault{{Part: journal.InLog, Reason: damage.Reason}}, Notes: []string{}}
			} else if err != nil {
				return err
			} else if verdict, err = journal.Verify(cmd.Context(), log, expected...); err != nil {
				return err
			}

			if f.output != jsonOutput {
				printVerdict(cmd.OutOrStdout(), verdict, expected)
			} else if err := display.JSON(cmd.OutOrStdout(), verdict); err != nil {
				return err
			}
			for _, note := range verdict.Notes {
				display.Linef(cmd.ErrOrStderr(), "note: %s", note)
			}
			if verdict.OK {
				return nil
			}
			display.Linef(cmd.ErrOrStderr(), "hint: %s", faultHints[verdict.Faults[0].Part])
			return errDifferences
		},
	}
	f.register(cmd)
	expected.register(cmd)
	return cmd
}

var faultHints = map[journal.Part]string{
	journal.InLog: hintFor(store.ErrDamaged),
	journal.InDerived: `the log itself is sound; take a backup, stop the daemon and run "edgesync restore --force" on it, ` +
		"which drops what was derived",
	journal.InExpected: "this is another store, or a backup was restored since, or the log was rewritten",
}

func printVerdict(w io.Writer, v *journal.Verdict, expected []store.Head) {
	for _, fault := range v.Faults {
		display.Linef(w, "fault: %s", fault.Reason)
	}
	if !v.OK {
		if bad := v.Faults[0]; bad.Part == journal.InLog && bad.Seq != 0 {
			display.Linef(w, "first bad sequence: %d", bad.Seq)
		}
		if v.Head.Seq != 0 {
			display.Linef(w, "the chain holds up to %s", v.Head)
		}
		return
	}
	display.Linef(w, "ok: %s, %s, %s, %s", display.Count(int(v.Head.Seq-v.Checkpoint.Seq), "record"),
		display.Count(v.Documents, "pool document"), display.Count(v.Snapshots, "snapshot"), display.Count(v.Pools, "desired pool"))
	for _, head := range expected {
		display.Linef(w, "holds %s", head)
	}
	if c := v.Checkpoint; c.Seq != 0 {
		display.Linef(w, "checkpoint %s, digest %s", c.Head, c.Digest)
	}
	fmt.Fprintf(w, "head %s\n", v.Head)
}
