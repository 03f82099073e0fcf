package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/preview"
	"github.com/edgesync/edgesync/internal/system/socket"
	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/store"
)

// maxReason keeps a reason fit for Events and for the ConfigMap.
const maxReason = 1000

// decideFlags are those of every command that records an operator's decision.
type decideFlags struct {
	readFlags
	confirmFlags
	reason string
}

func (f *decideFlags) register(cmd *cobra.Command) {
	f.readFlags.register(cmd)
	f.confirmFlags.register(cmd)
	cmd.Flag("data-dir").Usage = dataFolderUsage
	cmd.Flags().StringVar(&f.reason, "reason", "", "`text` that the log keeps with the decision")
}

// registerWithoutPrompt is register for a command that only makes a pool
// follow its objects again, and so needs no confirmation. It still takes --yes,
// for scripts.
func (f *decideFlags) registerWithoutPrompt(cmd *cobra.Command) {
	f.register(cmd)
	f.yes = true
	cmd.Flag("yes").Hidden = true
}

// objectFlag is the value of --object.
type objectFlag struct{ events.Ref }

func (o *objectFlag) Type() string { return "KIND/NS/NAME" }

func (o *objectFlag) String() string {
	if o.Name == "" {
		return ""
	}
	return o.Ref.String()
}

func (o *objectFlag) Set(text string) (err error) {
	if o.Ref, err = history.ParseRef(text); err != nil {
		return err
	}
	if o.Kind != events.KindIngress && o.Kind != events.KindService {
		return errors.New("name an Ingress or a Service")
	}
	return nil
}

// decided is the JSON form of what a command has decided, or would.
type decided struct {
	Recorded  bool              `json:"recorded"`
	Decisions []events.Decision `json:"decisions"`
	Pools     []preview.Effect  `json:"pools"`
}

// decide previews what propose adds to a proposal, and has the daemon record it.
// If propose adds no decision, decide prints the message nothing.
func (f *decideFlags) decide(cmd *cobra.Command, nothing string, propose func(*preview.Proposal) error) error {
	if len(f.reason) > maxReason {
		return fmt.Errorf("--reason has %d bytes; keep it to %d", len(f.reason), maxReason)
	}
	log, err := f.open()
	if err != nil {
		return err
	}
	proposal, err := preview.Propose(log, socket.Self(), strings.ToValidUTF8(strings.TrimSpace(f.reason), "\uFFFD"))
	if err != nil {
		return err
	}
	if err := propose(proposal); err != nil {
		return err
	}
	result := decided{Decisions: proposal.Decisions, Pools: []preview.Effect{}}
	text := f.previewWriter(cmd, f.output)
	if len(result.Decisions) == 0 {
		display.Linef(text, "%s", nothing)
	} else if err := f.carryOut(cmd, log, proposal, &result, text); err != nil {
		return err
	}
	if f.output == jsonOutput {
		return display.JSON(cmd.OutOrStdout(), result)
	}
	return nil
}

func (f *decideFlags) carryOut(cmd *cobra.Command, log *store.Reader, proposal *preview.Proposal, result *decided, text io.Writer) error {
	ctx := cmd.Context()
	daemon := admin.Client{Log: log}
	var holders []events.Object
	var err error
	switch {
	case log.InUse():
		if holders, err = examine(ctx, daemon, proposal); err != nil {
			return err
		}
	case f.dryRun:
		display.Linef(cmd.ErrOrStderr(), "note: no daemon is running, so this goes by the log alone, and checks no certificates or node ports")
	default:
		return fmt.Errorf("%w on %s; start it, or add --dry-run to only look", admin.ErrNoDaemon, f.path())
	}
	if result.Pools, err = proposal.Preview(holders); err != nil {
		return err
	}
	if err := printProposal(text, result); err != nil || f.dryRun {
		return err
	}
	if err := f.confirm(cmd); err != nil {
		return err
	}
	if !f.yes { // a certificate may have been deleted during the prompt
		if _, err := examine(ctx, daemon, proposal); err != nil {
			return err
		}
	}
	for i := range result.Decisions {
		if result.Decisions[i], err = daemon.Decide(ctx, result.Decisions[i]); err != nil {
			if i > 0 {
				return fmt.Errorf("only the first %d of these %d decisions are recorded: %w", i, len(result.Decisions), err)
			}
			return err
		}
	}
	result.Recorded = true
	switch d := result.Decisions[0]; d.Verb {
	case events.Rollback:
		display.Linef(text, "Recorded. Changes to the objects of pool %s wait until \"edgesync resume %s\".", d.Pool, d.Pool)
	case events.RollbackObject:
		display.Linef(text, "Recorded. Changes to %s wait until %q.", d.Object(), model.ResumeCommand(d.Pool, d.Object()))
	default:
		display.Linef(text, "Recorded.")
	}
	return nil
}

func examine(ctx context.Context, daemon admin.Daemon, proposal *preview.Proposal) ([]events.Object, error) {
	if len(proposal.Needs.NodePorts)+len(proposal.Needs.Secrets) == 0 {
		return nil, nil
	}
	found, err := daemon.Examine(ctx, proposal.Needs)
	if err != nil {
		return nil, err
	}
	return found.Holders, proposal.Check(found)
}
