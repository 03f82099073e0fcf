package why

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/edgesync/edgesync/edgelbclient"
)

// excerpt cuts a document down to what can bear on the request. Decoding all of
// a large pool for each of its versions would take minutes.
func (t *tracer) excerpt(text string) string {
	var frontends, backends []string
	named := map[string]bool{}
	gjson.Get(text, "haproxy.frontends").ForEach(func(_, f gjson.Result) bool {
		if t.reaches(f.Get("name").Str, int(f.Get("bindPort").Int())) {
			frontends = append(frontends, t.excerptFrontend(f.Raw, named))
		}
		return true
	})
	gjson.Get(text, "haproxy.backends").ForEach(func(_, b gjson.Result) bool {
		if name := b.Get("name").Str; named[name] {
			backends = append(backends, b.Raw)
			delete(named, name)
		}
		return len(named) > 0
	})
	return `{"haproxy":{"frontends":[` + strings.Join(frontends, ",") + `],"backends":[` + strings.Join(backends, ",") + `]}}`
}

func (t *tracer) excerptFrontend(text string, named map[string]bool) string {
	if name := gjson.Get(text, "linkBackend.defaultBackend").Str; name != "" {
		named[name] = true
	}
	rules := gjson.Get(text, "linkBackend.map")
	if !rules.IsArray() {
		return text
	}
	protocol := edgelbclient.Protocol(gjson.Get(text, "protocol").Str)
	if t.mayTake[protocol] == nil {
		t.mayTake = map[edgelbclient.Protocol]map[string]bool{protocol: {}}
	}
	var kept []string
	rules.ForEach(func(_, r gjson.Result) bool {
		takes, known := t.mayTake[protocol][r.Raw]
		if !known {
			takes = t.matcher.MayTake(protocol, &edgelbclient.Rule{
				HostEq: r.Get("hostEq").Str, HostReg: r.Get("hostReg").Str,
				PathBeg: r.Get("pathBeg").Str, PathEnd: r.Get("pathEnd").Str, PathReg: r.Get("pathReg").Str,
			}, t.url)
			t.mayTake[protocol][strings.Clone(r.Raw)] = takes
		}
		if takes {
			kept = append(kept, r.Raw)
			named[r.Get("backend").Str] = true
		}
		return true
	})
	return text[:rules.Index] + "[" + strings.Join(kept, ",") + "]" + text[rules.Index+len(rules.Raw):]
}
