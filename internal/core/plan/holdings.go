package plan

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Concerns reports whether a pool has any entry of the cluster's, or was
// created for it.
func Concerns(settings events.Settings, pool *edgelbclient.Pool) bool {
	holdings, secrets := Holdings(model.NamesFor(settings), pool, func(events.Ref) []string { return nil })
	return len(holdings)+len(secrets) > 0 || pool.EnvironmentVariables[model.CreatedForVariable] == settings.Cluster
}

// cloneRef copies a reference that was read from a pool's names. The original
// points into the pool's whole text, and would keep that in memory.
func cloneRef(ref events.Ref) events.Ref {
	return events.Ref{Kind: events.Kind(strings.Clone(string(ref.Kind))), Namespace: strings.Clone(ref.Namespace), Name: strings.Clone(ref.Name)}
}

// Holdings returns each owner's entries in a pool, which may be nil, and the
// paths of its secrets that are ours. uids gives the UIDs that an owner has
// had, by which dklb named secrets.
func Holdings(names model.Names, pool *edgelbclient.Pool, uids func(events.Ref) []string) (holdings []events.Holding, secrets []string) {
	if pool == nil {
		return nil, nil
	}
	byOwner := make(map[events.Ref]*events.Holding, len(pool.HAProxy.Backends))
	of := func(ref events.Ref) *events.Holding {
		if byOwner[ref] == nil {
			byOwner[ref] = &events.Holding{Owner: cloneRef(ref)}
		}
		return byOwner[ref]
	}
	noted := map[string]bool{}
	for i := range pool.HAProxy.Frontends {
		f := &pool.HAProxy.Frontends[i]
		name := strings.Clone(f.EffectiveName())
		if ref, ours := names.FrontendOwner(name); ours {
			of(ref)
		}
		serve := func(backend string) {
			if ref, _, ours := names.BackendOwner(backend); ours && !slices.Contains(of(ref).Frontends, name) {
				of(ref).Frontends = append(of(ref).Frontends, name)
			}
		}
		serve(f.LinkBackend.DefaultBackend)
		for j := range f.LinkBackend.Map {
			serve(f.LinkBackend.Map[j].Backend)
		}
		for _, text := range f.MiscStrs {
			if ref, body, ours := names.LineOwner(text); ours {
				of(ref)
				noted[strings.TrimPrefix(body, certificateNote)] = true
			}
		}
	}
	for i := range pool.HAProxy.Backends {
		b := &pool.HAProxy.Backends[i]
		ref, _, ours := names.BackendOwner(b.Name)
		if !ours {
			continue
		}
		if hasRetentionNote(names, b) {
			of(ref).Retain = true
		}
		for _, line := range b.MiscStrs {
			if setter, _, isNote := parseSetting(names, line); isNote {
				of(setter) // it may have nothing else here
			}
		}
		for j := range b.Services {
			h := of(ref)
			if sendsToNodePort(&b.Services[j]) {
				h.NodePorts = append(h.NodePorts, b.Services[j].Endpoint.Port)
			}
		}
	}

	known := map[string]bool{}
	holdings = slices.Grow(holdings, len(byOwner))
	for _, ref := range slices.SortedFunc(maps.Keys(byOwner), events.Ref.Compare) {
		h := byOwner[ref]
		slices.Sort(h.NodePorts)
		h.NodePorts = slices.Compact(h.NodePorts)
		holdings = append(holdings, *h)
		if len(pool.Secrets) == 0 {
			continue
		}
		for _, uid := range uids(ref) {
			known[uid] = true
		}
	}
	for _, s := range pool.Secrets {
		if !noted[s.File] && slices.ContainsFunc(pool.HAProxy.Frontends, func(f edgelbclient.Frontend) bool { return notedByOthers(names, &f, s.File) }) {
			continue
		}
		uid, _, isDklbs := model.SplitDklbFile(s.File)
		inherited := isDklbs && (noted[s.File] || known[uid])
		ours := names.IsCertificateFile(s.File) || inherited
		if ours && path.Base(s.Secret) == s.File {
			secrets = append(secrets, strings.Clone(s.Secret))
		}
	}
	return holdings, secrets
}
