package history

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/text/display"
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

// Describe returns the gist of an event, whose actor is from [Actors.Of]. It may
// contain users' text.
func Describe(e *events.Event, actor Actor) string {
	switch e.Type {
	case events.DaemonStarted:
		return "version " + e.Version
	case events.DaemonStopped:
		return "a clean stop"
	case events.StoreRestored:
		return "from a backup; what was logged after that is lost"
	case events.LogCompacted:
		return fmt.Sprintf("the records up to %d were replaced by a checkpoint with digest %s", e.Checkpoint.Seq, e.Checkpoint.Digest)
	case events.ViewLost:
		return display.Join("nothing is written until the cluster is listed again", e.Reason)
	case events.ViewSynced:
		return "the log has caught up with the cluster"
	case events.WritesHeld:
		return display.Join("nothing is written", e.Reason)
	case events.WritesResumed:
		return "pools are written again"
	case events.LeadTaken:
		return "this replica writes" + display.Aside(e.Leader)
	case events.LeadLeft:
		return display.Join("this replica is a standby", e.Reason)
	case events.TaintLifted:
		return "the leader no longer has it tainted in pool " + e.Pool
	case events.RemovalsSeen:
		return fmt.Sprintf("another replica saw %s go: %s", display.Count(len(e.Owners), "object"), firstFew(e.Owners))
	case events.RemovalsRetained:
		return fmt.Sprintf("the leader retains the entries of %s: %s", display.Count(len(e.Owners), "object"), firstFew(e.Owners))
	case events.PoolFailing:
		return cmp.Or(e.Reason, "it cannot be brought in step")
	case events.PoolRecovered:
		return "it is no longer failing"
	case events.RemovalsHeld:
		return fmt.Sprintf("%s vanished at once, and the entries stay until \"edgesync approve\": %s", display.Count(len(e.Owners), "object"), firstFew(e.Owners))
	case events.OperatorDecided:
		if e.Decision.Verb.Lasts() {
			return decisionOf(e).What()
		}
		return display.Join(decisionOf(e).What(), display.Labelled("for", firstFew(e.Decision.Owners)))
	case events.SettingsChanged:
		return describeSettings(e.Settings)
	case events.ObjectAdded, events.ObjectChanged, events.ObjectDeleted, events.ObjectReleased:
		return describeObject(e, actor)
	case events.ObjectAttributed:
		return fmt.Sprintf("the change at sequence %d was made %s", e.Attribution.Seq, actor.Phrase())
	case events.MoveArrived, events.MoveDrained:
		return "to pool " + e.Pool
	case events.PoolsUnread:
		return fmt.Sprintf("others' %s pools: %s", e.APIVersion, cmp.Or(e.Reason, "they are read again"))
	case events.PoolObserved, events.PoolRecorded:
		if e.Live.Document == nil {
			return "absent"
		}
		return "revision " + cmp.Or(e.Live.Revision, e.Live.Document.Digest)
	case events.WriteIntended:
		return describeIntent(e.Intent)
	case events.WriteSettled:
		return display.Join(fmt.Sprintf("%s (intent %d)", e.Outcome.Result, e.Outcome.Intent), display.Labelled("now at revision", e.Live.Revision), e.Outcome.Error)
	case events.RolloutChecked:
		r := e.Rollout
		return display.Join(fmt.Sprintf("revision %s is %s, on %d of %s", r.Revision, r.State, r.Running, display.Count(r.Instances, "instance")), r.Reason)
	case events.HealthChanged:
		return describeHealth(e.Health)
	case events.CheckBreached, events.CheckRestored:
		return cmp.Or(e.Reason, "check "+e.Check)
	case events.OwnerTainted:
		return display.Join("in pool "+e.Pool, e.Taint.Reason)
	case events.PoolAddressed:
		return "for " + display.Count(len(e.Addresses.Frontends), "frontend")
	case events.PoolChecked:
		return describeFindings(e.Findings)
	case events.SecretUploading, events.SecretForgotten:
		return display.Join(e.Stored.Path, e.Reason)
	case events.SecretCompared:
		return fmt.Sprintf("%s, matches: %t", e.Stored.Path, e.Stored.Matches)
	case events.BackendProbed:
		return fmt.Sprintf("port %d, TLS: %t", e.Probe.Port, e.Probe.TLS)
	}
	return e.Reason
}

func describeHealth(changes []events.BackendHealth) string {
	var parts []string
	for _, h := range changes[:min(len(changes), 3)] {
		parts = append(parts, fmt.Sprintf("backend %s is %s", h.Backend, h.State))
	}
	if more := len(changes) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("%d more", more))
	}
	return display.Join(parts...)
}

func describeSettings(s *events.Settings) string {
	if s.Cluster == "" {
		return "no cluster, only Edge-LB is recorded"
	}
	text := fmt.Sprintf("cluster %s, pool group %s", s.Cluster, s.PoolGroup)
	if class := s.Scope.IngressClass; class != "" {
		text += ", class " + class
	}
	if only := s.Scope.Namespaces; len(only) > 0 {
		text += ", only namespaces " + strings.Join(only, " ")
	}
	if excluded := s.Scope.Excluded; len(excluded) > 0 {
		text += ", not namespaces " + strings.Join(excluded, " ")
	}
	if s.MissingRights != "" {
		text += ", no companion Services, since it may not " + s.MissingRights
	}
	if s.DefaultCertificate.Name != "" {
		text += ", the default certificate " + s.DefaultCertificate.String()
	}
	if s.Policy != nil {
		text += ", a tenant policy of " + display.Count(len(s.Policy.Rules), "rule")
	}
	return text
}

func describeObject(e *events.Event, actor Actor) string {
	learnt := map[events.Via]string{events.ViaList: "found by a list", events.ViaReplay: "replayed"}
	return display.Join(e.Reason, actor.Phrase(), display.Labelled("in", e.Object.File), learnt[e.Via])
}

// firstFew names the first few objects, and counts the rest.
func firstFew(refs []events.Ref) string {
	var names []string
	for _, ref := range refs[:min(len(refs), 3)] {
		names = append(names, ref.String())
	}
	if more := len(refs) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return display.Join(names...)
}

func describeIntent(intent *events.Intent) string {
	owners := map[bool][]events.Ref{}
	for _, c := range intent.Causes {
		owners[c.BackedOut] = append(owners[c.BackedOut], c.Owner)
	}
	text := string(intent.Action)
	if intent.Relaunch {
		text += " with relaunch"
	}
	if intent.Probe {
		text += " as a trial"
	}
	return display.Join(strings.TrimSpace(text+" "+display.Labelled("for", firstFew(owners[false]))), display.Labelled("backing out", firstFew(owners[true])))
}

func describeFindings(f *events.Findings) string {
	text := fmt.Sprintf("%d raised, %d cleared", len(f.Raised), len(f.Cleared))
	if len(f.Raised) > 0 {
		first := f.Raised[0]
		text += fmt.Sprintf(" (%s for %s)", first.Reason, cmp.Or(strings.Trim(first.Owner.String(), "/"), "the pool"))
	}
	return text
}
