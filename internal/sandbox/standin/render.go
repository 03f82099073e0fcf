package standin

import (
	_ "embed"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"
)

// defaultTemplate is the stand-in's own. A pool's replacement for it gets the
// same data, which is not what Edge-LB gives its templates.
//
//go:embed haproxy.cfg.tmpl
var defaultTemplate string

var parsedDefault = template.Must(parseTemplate(defaultTemplate))

func parseTemplate(source string) (*template.Template, error) {
	return template.New("haproxy.cfg").Parse(source)
}

// A site is what differs between the config that a cluster would run, which
// /lbconfig shows, and the one that runs here.
type site struct {
	global, defaults, stats []string
	bind                    func(l listener) string
	target                  func(s server) string
}

var clusterSite = site{
	global:   []string{"maxconn 50000"},
	defaults: []string{"maxconn 10000"},
	bind:     func(l listener) string { return fmt.Sprintf("%s:%d", l.bindAddress, l.bindPort) },
	target:   func(s server) string { return fmt.Sprintf("%s:%d", s.host, s.port) },
}

type section struct {
	Name  string
	Lines []string
}

// frontendSection leaves a frontend's routing to the template, as Edge-LB does,
// so that the template shows what a rule means. Lines come before that.
type frontendSection struct {
	*frontend
	Lines []string
}

func (s *section) add(words ...string) {
	words = slices.DeleteFunc(words, func(w string) bool { return w == "" })
	s.Lines = append(s.Lines, strings.Join(words, " "))
}

func (s *section) addIf(wanted bool, words ...string) {
	if wanted {
		s.add(words...)
	}
}

// render writes haproxy.cfg. Every string of the pool goes in as it is, since
// Edge-LB escapes nothing.
func (j job) render(at site) (string, error) {
	data := struct {
		Global, Defaults, Stats []string
		StatsBind               string
		Frontends               []frontendSection
		Backends                []section
	}{Global: at.global, Defaults: at.defaults, Stats: at.stats, StatsBind: at.bind(j.doc.statsListener())}
	for _, f := range j.doc.HAProxy.Frontends {
		data.Frontends = append(data.Frontends, frontendSection{&f, f.section(at).Lines})
	}
	table := &taskTable{tasks: j.tasks, patterns: map[string]*regexp.Regexp{}}
	for _, b := range j.doc.HAProxy.Backends {
		data.Backends = append(data.Backends, b.section(at, table.servers(&b)))
	}
	slices.SortFunc(data.Frontends, func(a, b frontendSection) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(data.Backends, func(a, b section) int { return strings.Compare(a.Name, b.Name) })

	var out strings.Builder
	if err := j.template.Execute(&out, data); err != nil {
		return "", fmt.Errorf("render haproxy.cfg: %w", err)
	}
	return out.String(), nil
}

func mode(protocol string) string {
	if speaksHTTP(protocol) {
		return "mode http"
	}
	return "mode tcp"
}

func (f *frontend) section(at site) section {
	s := section{Name: f.Name}
	bind := []string{"bind", at.bind(f.listener())}
	if f.Protocol == protoHTTPS {
		bind = append(bind, "ssl")
		for _, c := range f.Certificates {
			bind = append(bind, `crt "$MESOS_SANDBOX/`+c+`"`)
		}
	}
	s.add(append(bind, f.BindModifier)...)
	s.add(mode(f.Protocol))
	if f.Protocol == protoTLS {
		s.add("tcp-request inspect-delay 5s")
		s.add("tcp-request content accept if { req.ssl_hello_type 1 }")
	}
	if r := f.RedirectToHTTPS; r != nil {
		var exceptions []string
		for _, e := range r.Except {
			exceptions = append(exceptions, exceptionTests(e.Host, e.PathBeg))
		}
		unless := ""
		if len(exceptions) > 0 {
			unless = "unless " + strings.Join(exceptions, " || ")
		}
		s.add("redirect scheme https code 307", unless)
	}
	return s
}

// exceptionTests ANDs what a redirect's exception states. One that states
// nothing takes everything.
func exceptionTests(host, pathBeg string) string {
	var tests []string
	if host != "" {
		tests = append(tests, "{ req.hdr(host) -i -m reg ^"+host+"(:.*$)? }")
	}
	if pathBeg != "" {
		tests = append(tests, "{ path_beg "+pathBeg+" }")
	}
	if len(tests) == 0 {
		return "{ always_true }"
	}
	return strings.Join(tests, " ")
}

func (b *backend) section(at site, servers []server) section {
	s := section{Name: b.Name}
	s.add("balance", b.Balance)
	s.add(mode(b.Protocol))
	check := b.CustomCheck
	s.addIf(check.HTTPChk, "option httpchk", check.HTTPChkMiscStr)
	s.addIf(check.SSLHelloChk, "option ssl-hello-chk")
	s.addIf(check.MiscStr != "", check.MiscStr)
	if speaksHTTP(b.Protocol) {
		b.RewriteHTTP.addTo(&s)
	}
	s.Lines = append(s.Lines, b.MiscStrs...)
	for _, srv := range servers {
		words := []string{"server", srv.name(), at.target(srv)}
		if c := srv.endpoint.Check; c.Enabled {
			words = append(words, "check", c.CustomStr)
		}
		if b.Protocol == protoHTTPS {
			words = append(words, "ssl verify none")
		}
		if b.RewriteHTTP.Sticky != nil {
			words = append(words, "cookie", base64.StdEncoding.EncodeToString([]byte(srv.name())))
		}
		s.add(append(words, srv.endpoint.MiscStr)...)
	}
	return s
}

func (r *rewriteHTTP) addTo(s *section) {
	if sticky := r.Sticky; sticky != nil && sticky.Enabled {
		s.addIf(sticky.CustomStr != "", sticky.CustomStr)
		s.addIf(sticky.CustomStr == "", "cookie DCOS_SERVER_ID_FOR_THE_STICKY insert indirect nocache")
	}
	s.addIf(r.Request.ForwardFor, "option forwardfor")
	s.addIf(r.Request.XForwardedPort, "http-request set-header X-Forwarded-Port %[dst_port]")
	s.addIf(r.Request.XForwardedProtoHTTPSIfTLS, "http-request add-header X-Forwarded-Proto https if { ssl_fc }")
	s.addIf(r.Request.SetHostHeader && r.Host != "", "http-request set-header Host", r.Host)

	// Edge-LB uses reqirep and rspirep, which HAProxy dropped after 2.0. Like
	// them, these ignore case and swap a prefix.
	from, to := r.Path.FromPath, r.Path.ToPath
	if from == to {
		return
	}
	if to == "" {
		to = "/"
	}
	outer, inner := from, to
	if strings.HasSuffix(from, "/") || strings.HasSuffix(to, "/") {
		outer = strings.TrimSuffix(from, "/") + "/"
		inner = strings.TrimSuffix(to, "/") + "/"
	}
	prefix := from
	if outer != from {
		prefix += "/?"
	}
	s.addIf(r.Request.RewritePath, "http-request replace-path", "^(?i)"+prefix+"(.*)", inner+`\1`)
	s.addIf(r.Response.RewriteLocation,
		"http-response replace-header Location", "^(?i)(https?://[^/]+)?"+inner+"(.*)", `\1`+outer+`\2`)
}
