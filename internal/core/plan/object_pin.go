package plan

import (
	"fmt"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// An object's own pin stands in for its spec while its neighbours go on changing.
// So its entries claim their ports, hosts and routes as a spec does, and outrank
// nobody. If a port or a host is refused, its live entries stay: to carry out half
// of a rollback could leave it with neither the old one nor the new.

// ObjectPinOf is like PinOf, for one owner. then is the desired state of the
// version's time, which knows what its certificates held.
func ObjectPinOf(then *model.Pool, version *edgelbclient.Pool, revision string, ref events.Ref) (*events.Pin, error) {
	names := model.NamesFor(then.Settings)
	entries := entriesOf(then, version, func(owner events.Ref) bool { return owner == ref })
	pin, err := pinOf(then, entries, revision)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(then.Owners, func(o model.Owner) bool { return o.Ref == ref })
	if at < 0 {
		return pin, nil
	}
	o := &then.Owners[at]
	if o.Pin != nil { // the version is itself a rollback's
		pin.Certificates = slices.Clone(o.Pin.Certificates)
	}
	for _, s := range entries.Secrets {
		for _, c := range o.Certificates {
			if names.IsVersionOf(s.File, c.Secret) {
				pin.Certificates = append(pin.Certificates, events.PinnedCertificate{
					File: s.File, Digest: c.Digest, Names: o.CertificateNames[c.Secret.Name], KeyType: o.KeyTypes[c.Secret.Name],
				})
			}
		}
	}
	return pin, nil
}

// objectPins returns the entries of each owner that has a pin of its own. Those of
// a pin that is unreadable have no document.
func objectPins(desired *model.Pool, live *edgelbclient.Pool) map[events.Ref]earlierEntries {
	pins := map[events.Ref]earlierEntries{}
	for i := range desired.Owners {
		if o := &desired.Owners[i]; o.Pin != nil {
			pins[o.Ref], _ = pinnedEntries(desired, live, o.Pin)
		}
	}
	return pins
}

// pinObjects gives owners the entries of their own pins, unless this plan keeps
// them or backs them out.
func (p *planner) pinObjects(pins map[events.Ref]earlierEntries, known *exclusions) {
	for ref, entries := range pins {
		o := p.owners[ref]
		if _, excluded := known.kept[ref]; excluded || !o.enforces() {
			continue
		}
		pin := o.Pin
		o.treatment = kept // unless restore finds entries of it
		if entries.doc == nil {
			p.report(events.Ref{}, model.RolledBack, "the pin of %s is unreadable, so its entries stay as they are; resume it, or roll back again", ref)
			continue
		}
		listed := o.Listed
		p.restorePinned(entries, func(owner events.Ref) bool { return owner == ref })
		if o.recording != nil {
			o.recording.pin = pin
			o.Listed = listed
		}
	}
}

// pinnedAlone reports whether an owner's recording is that of its own pin.
func (o *owner) pinnedAlone() bool { return o.recording != nil && o.recording.pin != nil }

// outranks reports whether an owner's entries come before all claims, as those of a
// pool's pin and of a back-out do.
func (o *owner) outranks() bool { return o.recording != nil && !o.pinnedAlone() }

// refusePin keeps the live entries of an owner whose pin cannot be carried out.
func (p *planner) refusePin(o *owner, reason model.Reason, cause string) {
	p.exclusions.keep(reason.Problem(o.Ref, "it cannot go back to revision %s of pool %q: %s. Choose another revision, or change the object itself",
		o.recording.pin.Revision, p.desired.Name, cause))
}

func (p *planner) refusePinnedHost(o *owner, what string, holder *owner) {
	p.refusePin(o, model.HostConflict, fmt.Sprintf("%s would take requests that namespace %q serves now", what, holder.Namespace))
}

// grantPinnedHosts is grantHosts and grantCertificates, for an owner's own pin.
func (p *planner) grantPinnedHosts(o *owner, names certificateNames) {
	var hosts []string
	for _, l := range o.Listeners {
		hosts = append(hosts, member{o, l}.routedHosts()...)
	}
	slices.Sort(hosts)
	for _, host := range slices.Compact(hosts) {
		if host == "" {
			continue
		}
		if held, found := p.hosts.obstacle(o, host); found {
			p.refusePinnedHost(o, model.HostClaim(host), p.hosts.holders[held][0])
			return
		}
		p.hosts.add(o, host)
	}
	for _, c := range o.recording.pin.Certificates {
		if slices.ContainsFunc(p.certificates.served, func(u use) bool { return u.file == c.File }) {
			continue
		}
		bearer := &owner{Owner: &model.Owner{
			Ref: o.Ref, Listed: o.Listed,
			CertificateNames: map[string][]string{c.File: c.Names},
			KeyTypes:         map[string]events.KeyType{c.File: c.KeyType},
		}}
		pair := model.Certificate{Secret: events.Ref{Name: c.File}, Digest: c.Digest}
		if held, found := p.certificateObstacle(bearer, pair, names); found {
			p.refusePinnedHost(o, fmt.Sprintf("its certificate for %q", held), p.hosts.holders[held][0])
			return
		}
	}
}
