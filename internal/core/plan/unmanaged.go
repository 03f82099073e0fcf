package plan

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Unmanaged returns what is left of a pool, which may be nil, without our entries.
// It is only for comparing: Edge-LB would not take it.
func Unmanaged(names model.Names, pool *edgelbclient.Pool) *edgelbclient.Pool {
	if pool == nil {
		return nil
	}
	ourBackend := func(name string) bool {
		_, _, ours := names.BackendOwner(name)
		return ours
	}
	ourLine := func(line string) bool {
		_, _, ofOwner := names.LineOwner(line)
		_, ofFrontend := names.CutFrontendLine(line)
		return ofOwner || ofFrontend
	}
	_, secrets := Holdings(names, pool, func(events.Ref) []string { return nil })
	ourCertificate := func(file string) bool {
		return slices.ContainsFunc(secrets, func(path string) bool { return strings.HasSuffix("/"+path, "/"+strings.TrimPrefix(file, secretsDir)) })
	}

	rest := *model.AllRespaced(pool)
	rest.Secrets = slices.DeleteFunc(slices.Clone(rest.Secrets), func(s edgelbclient.PoolSecret) bool { return ourCertificate(s.File) })
	rest.HAProxy.Backends = slices.DeleteFunc(slices.Clone(rest.HAProxy.Backends), func(b edgelbclient.Backend) bool { return ourBackend(b.Name) })
	var frontends []edgelbclient.Frontend
	for _, f := range rest.HAProxy.Frontends {
		link := &f.LinkBackend
		link.Map = slices.DeleteFunc(slices.Clone(link.Map), func(r edgelbclient.Rule) bool { return ourBackend(r.Backend) })
		if ourBackend(link.DefaultBackend) {
			link.DefaultBackend = ""
		}
		f.MiscStrs = slices.DeleteFunc(slices.Clone(f.MiscStrs), ourLine)
		f.Certificates = slices.DeleteFunc(slices.Clone(f.Certificates), ourCertificate)
		_, ours := names.FrontendOwner(f.Name)
		bare := link.DefaultBackend == "" && len(link.Map)+len(f.MiscStrs)+len(f.Certificates) == 0
		if !ours || !bare {
			frontends = append(frontends, f)
		}
	}
	rest.HAProxy.Frontends = frontends
	return &rest
}

// Unmarked returns a pool, which may be nil, as a plan would have written it, and
// whether it had the mark of a back-out.
func Unmarked(names model.Names, pool *edgelbclient.Pool) (bare *edgelbclient.Pool, hadMark bool) {
	bare = unmarked(names, pool)
	return bare, !bare.Equal(names.Respaced(pool))
}
