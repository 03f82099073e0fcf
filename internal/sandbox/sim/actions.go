package sim

import (
	"fmt"
	"time"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/checker"
)

// Action names what a step does.
type Action string

// action returns what it has done, or "" if it found nothing to act on.
type action func(*cluster, dice) string

var actions = map[Action]action{
	"apply Ingress": applyIngress(func(*networkingv1.Ingress, dice) {}),
	"apply Ingress with TLS": applyIngress(func(ing *networkingv1.Ingress, _ dice) {
		ing.Spec.TLS = []networkingv1.IngressTLS{{SecretName: "tls"}}
	}),
	"apply invalid Ingress":      applyIngress(withBadAnnotation),
	"apply paused Ingress":       applyIngress(func(ing *networkingv1.Ingress, _ dice) { ing.Annotations[checker.PausedKey] = "true" }),
	"apply hostile text":         applyIngress(withHostileText),
	"apply what Edge-LB refuses": applyIngress(withRule(checker.RefusedByEdgeLB + ".test")),
	"apply what HAProxy refuses": applyIngress(withRule(checker.RefusedByHAProxy + ".test")),
	"apply what no agent offers": applyUnofferedPort,
	"apply restricted siblings":  applySiblings,
	"restrict":                   annotate(checker.RangesKey, to(checker.Office)),
	"unpause":                    annotate(checker.PausedKey, to("")),
	"retain":                     annotate(checker.RetainKey, to("retain")),
	"move":                       annotate(checker.ConfigKey, toOtherPool),
	"name no pool":               annotate(checker.ConfigKey, to("")),
	"change class":               annotate(classKey, to("nginx")),
	"delete Ingress":             deleteOne(ingresses),
	"lose every Ingress":         deleteIngresses,
	"apply LoadBalancer":         applyBalancer,
	"delete LoadBalancer":        deleteOne(balancers),
	"apply Service":              applyBackend,
	"apply ClusterIP":            applyClusterIP,
	"delete twin":                deleteTwin,
	"delete Service":             deleteOne(backends),
	"reuse node port":            reuseNodePort,
	"renew Secret":               renewSecret,
	"spoil Secret":               spoilSecret,
	"delete Secret":              deleteOne(secrets),

	"apply what the policy forbids": applyForbidden,
	"claim another's host":          claimHost,
	"claim another's certificate":   claimCertificate,
	"claim another's port":          claimPort,
	"apply rival LoadBalancer":      applyRivalBalancer,
	"share hosts":                   annotate(checker.ShareKey, to("*")),

	"add rule by hand":           byHand("add a rule", addHandRule),
	"remove rule by hand":        byHand("remove a rule", removeRule),
	"add frontend by hand":       byHand("add a frontend", addHandFrontend),
	"add unknown fields by hand": byHand("add unknown fields", addUnknownFields),
	"misdirect backend by hand":  byHand("change a managed backend's port", misdirect),
	"delete pool by hand":        deletePool,

	"rollback": decides(rollback),
	"resume":   decides(resume),
	"retry":    decides(retry),
	"approve":  decides(approve),
	"prune":    decides(prune),
	"release":  release,
	"compact":  compact,

	"stop leader":  endLeader("stop", 6*time.Second, func(p *process) { p.stop() }, false),
	"kill leader":  endLeader("kill", 20*time.Second, (*process).kill, false),
	"kill briefly": endLeader("kill", 3*time.Second, (*process).kill, false),
	"lose store":   endLeader("kill, with the loss of its store,", 3*time.Second, (*process).kill, true),

	"cut watch":    disturb("is cut", func(s *stream) { s.cut = true }),
	"expire watch": disturb("gets a 410", func(s *stream) { s.expired = true }),
	"stall watch":  disturb("falls silent", func(s *stream) { s.stalled = true }),
	"delay watch":  disturb("lags for 3s", func(s *stream) { s.heldUntil = time.Now().Add(3 * time.Second) }),
	"back up etcd": func(c *cluster, _ dice) string { c.api.takeBackup(); return "back up etcd" },
	"restore etcd": func(c *cluster, d dice) string {
		c.api.restore()
		if d.oneIn(2) {
			return "restore etcd, and its watches stay open"
		}
		c.api.disturb("", func(s *stream) { s.cut = true })
		return "restore etcd"
	},
}

// crashes are the durable steps after which a daemon can be made to crash, each
// with steps that lead there.
var crashes = map[fault][]Action{
	crashAfter(events.DaemonStarted):         {"kill briefly"},
	crashAfter(events.ViewLost):              {"cut watch"},
	crashAfter(events.ViewSynced):            {"cut watch", "apply Ingress"},
	crashAfter(events.ObjectAdded):           {"delete Ingress", "apply Ingress"},
	crashAfter(events.ObjectChanged):         {"apply Ingress", "apply Ingress"},
	crashAfter(events.ObjectDeleted):         {"apply Ingress", "delete Ingress", "delete Service"},
	crashAfter(events.ObjectReleased):        {"apply Ingress", "change class"},
	crashAfter(events.WriteIntended):         {"apply Ingress"},
	crashAfter(beforePoolWrite):              {"apply Ingress"},
	crashAfter(afterPoolWrite):               {"apply Ingress"},
	crashAfter(events.WriteSettled):          {"apply Ingress"},
	crashAfter(events.PoolObserved):          {"add rule by hand", "apply Ingress"},
	crashAfter(events.PoolChecked):           {"apply Ingress", "apply LoadBalancer"},
	crashAfter(events.PoolAddressed):         {"apply LoadBalancer"},
	crashAfter(events.RolloutChecked):        {"apply Ingress"},
	crashAfter(events.OwnerTainted):          {"apply what Edge-LB refuses", longWait},
	crashAfter(events.MoveArrived):           {"apply Ingress", shortWait, "move", shortWait},
	crashAfter(events.MoveDrained):           {"apply Ingress", shortWait, "move", longWait},
	crashAfter(events.SecretUploading):       {"renew Secret", "apply Ingress with TLS"},
	crashAfter(events.SecretForgotten):       {"apply Ingress with TLS", shortWait, "renew Secret", "delete Ingress", longWait},
	crashAfter(events.RemovalsHeld):          {"kill briefly", "lose every Ingress", longWait},
	crashAfter(events.OperatorDecided):       {"rollback", longWait, "resume"},
	crashAfter(events.LeadTaken):             {"kill briefly", longWait, "apply Ingress"},
	crashAfter(afterWriteOf + "Lease"):       {"apply Ingress"},
	crashAfter(events.LogCompacted):          {"compact"},
	crashAfter(afterWriteOf + "certificate"): {"renew Secret", "apply Ingress with TLS"},
	crashAfter(afterWriteOf + "ConfigMap"):   {"rollback", longWait, "resume"},
	crashAfter(afterWriteOf + "Ingress"):     {"delete Ingress", "apply Ingress", shortWait},
}

// hazards are the other faults, with how long each lasts or else how often it
// is met, and steps that lead a daemon into it.
var hazards = map[fault]struct {
	lasts time.Duration
	times int
	then  []Action
}{
	partition:         {lasts: 20 * time.Second, then: []Action{"apply Ingress", longWait, "apply Ingress", longWait, "apply Ingress"}},
	apiOutage:         {lasts: 4 * time.Second, then: []Action{"cut watch", "add rule by hand", "delete Ingress"}},
	failedList:        {times: 4, then: []Action{"apply Ingress", "expire watch", "remove rule by hand"}},
	slowList:          {times: 2, then: []Action{"apply Ingress", "cut watch", "apply Ingress"}},
	failedReport:      {times: 3, then: []Action{"apply invalid Ingress"}},
	edgeLBOutage:      {lasts: 5 * time.Second, then: []Action{"apply Ingress", "delete Ingress"}},
	failedRead:        {times: 2, then: []Action{"apply Ingress"}},
	slowPoolList:      {times: 2, then: []Action{"cut watch", "apply Ingress"}},
	failedWrite:       {times: 2, then: []Action{"apply Ingress", "add rule by hand"}},
	writeTimesOut:     {times: 1, then: []Action{"apply Ingress"}},
	storedButFailed:   {times: 1, then: []Action{"apply Ingress"}},
	storedButTimesOut: {times: 1, then: []Action{"apply Ingress"}},
	lateWrite:         {times: 1, then: []Action{"apply Ingress", "apply Ingress"}},
	editInWindow:      {times: 1, then: []Action{"apply Ingress"}},
	secretStoreOutage: {lasts: 5 * time.Second, then: []Action{"renew Secret", "apply Ingress with TLS"}},
}

// laying is the action that lays a fault.
func laying(f fault) Action { return "lay: " + Action(f) }

func init() {
	for f := range crashes {
		actions[laying(f)] = lay(f, 0, 1)
	}
	for f, h := range hazards {
		actions[laying(f)] = lay(f, h.lasts, h.times)
	}
}

func lay(f fault, lasts time.Duration, times int) action {
	return func(c *cluster, _ dice) string {
		t := trap{times: times, until: time.Now().Add(lasts)}
		if leader := c.leader(); leader != nil && f != apiOutage && f != edgeLBOutage {
			t.victim = leader.replica
		}
		c.lay(f, t)
		if lasts > 0 {
			return fmt.Sprintf("for %s: %s", lasts, f)
		}
		return fmt.Sprintf("the next %d times: %s", times, f)
	}
}

func endLeader(what string, down time.Duration, end func(*process), wipe bool) action {
	return func(c *cluster, _ dice) string {
		p := c.leader()
		if p == nil || !p.restart(down, end, func() { p.wipe = wipe }) {
			return ""
		}
		return fmt.Sprintf("%s %s for %s", what, p.name, down)
	}
}

func disturb(what string, change func(*stream)) action {
	return func(c *cluster, d dice) string {
		if kind := pick(d, []string{"Ingress", "Ingress", "Service", "Service", "Secret"}); c.api.disturb(kind, change) {
			return "each watch of kind " + kind + " " + what
		}
		return ""
	}
}
