package audit

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/display"
)

// Subject returns what an event is about, or "" if that is the daemon.
func Subject(e *events.Event) string {
	switch {
	case e.Object != nil:
		return e.Object.String()
	case e.Pool != "":
		return "pool " + e.Pool
	}
	return ""
}

// Describe returns the gist of an event. It may hold users' text.
func Describe(e *events.Event) string {
	switch e.Type {
	case events.DaemonStarted:
		return "version " + e.Version
	case events.SettingsChanged:
		return fmt.Sprintf("cluster %s, pool group %s", e.Settings.Cluster, e.Settings.PoolGroup)
	case events.ObjectAdded, events.ObjectChanged, events.ObjectDeleted, events.ObjectReleased:
		return describeObject(e)
	case events.MoveArrived, events.MoveDrained:
		return "to pool " + e.Pool
	case events.PoolObserved:
		if e.Live.Document == nil {
			return "absent"
		}
		return "revision " + cmp.Or(e.Live.Revision, e.Live.Document.Digest)
	case events.WriteIntended:
		return describeIntent(e.Intent)
	case events.WriteSettled:
		return join(fmt.Sprintf("%s (intent %d)", e.Outcome.Result, e.Outcome.Intent), labelled("now at revision", e.Live.Revision), e.Outcome.Error)
	case events.RolloutChecked:
		r := e.Rollout
		return join(fmt.Sprintf("revision %s is %s, on %d of %s", r.Revision, r.State, r.Running, display.Count(r.Instances, "instance")), r.Reason)
	case events.OwnerTainted:
		return join("in pool "+e.Pool, e.Taint.Reason)
	case events.PoolAddressed:
		return "for " + display.Count(len(e.Addresses.Frontends), "frontend")
	case events.PoolChecked:
		return describeFindings(e.Findings)
	case events.SecretUploading, events.SecretForgotten:
		return join(e.Stored.Path, e.Reason)
	case events.SecretCompared:
		return fmt.Sprintf("%s, matches: %t", e.Stored.Path, e.Stored.Matches)
	case events.BackendProbed:
		return fmt.Sprintf("port %d, TLS: %t", e.Probe.Port, e.Probe.TLS)
	}
	return e.Reason
}

func join(parts ...string) string {
	var text string
	for _, part := range parts {
		if text != "" && part != "" {
			text += ", "
		}
		text += part
	}
	return text
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}

func describeObject(e *events.Event) string {
	learnt := map[events.Via]string{events.ViaList: "found by a list", events.ViaReplay: "replayed"}
	return join(e.Reason, labelled("by", e.Object.Manager), labelled("in", e.Object.File), learnt[e.Via])
}

func describeIntent(intent *events.Intent) string {
	var causes []string
	for _, c := range intent.Causes[:min(len(intent.Causes), 3)] {
		causes = append(causes, c.Owner.String())
	}
	if more := len(intent.Causes) - len(causes); more > 0 {
		causes = append(causes, fmt.Sprintf("%d more", more))
	}
	text := string(intent.Action)
	if intent.Relaunch {
		text += " with relaunch"
	}
	if intent.Probe {
		text += " as a probe"
	}
	return strings.TrimSpace(text + " " + labelled("for", join(causes...)))
}

func describeFindings(f *events.Findings) string {
	text := fmt.Sprintf("%d raised, %d cleared", len(f.Raised), len(f.Cleared))
	if len(f.Raised) > 0 {
		first := f.Raised[0]
		text += fmt.Sprintf(" (%s for %s)", first.Reason, cmp.Or(strings.Trim(first.Owner.String(), "/"), "the pool"))
	}
	return text
}
