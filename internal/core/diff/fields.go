package diff

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// CertificateNote is the Field of a change to the comment line that says which
// Ingress uses a certificate. HAProxy ignores such a line.
const CertificateNote = "certificateNote"

// defaultValue is what Edge-LB fills in for an absent member.
type defaultValue struct {
	value string
	// keepsZero says that 0, false and "" are values, and not absent too.
	keepsZero bool
}

var on = defaultValue{"true", true}

// defaults is keyed by part, and then by a path in which lists have no index.
var defaults = map[Part]map[string]defaultValue{
	Pool: {
		"apiVersion": {value: "V2"}, "type": {value: "static"}, "role": {value: "slave_public"},
		"count": {"1", true}, "constraints": {"hostname:UNIQUE", true},
		"cpus": {value: "0.9"}, "cpusAdminOverhead": {value: "0.1"},
		"mem": {value: "992"}, "memAdminOverhead": {value: "32"}, "disk": {value: "256"},
		"packageName":                {value: "edgelb-pool"},
		"poolHealthcheckGracePeriod": {value: "180"}, "poolHealthcheckInterval": {value: "12"},
		"poolHealthcheckMaxFail": {value: "5"}, "poolHealthcheckTimeout": {value: "60"},
		"haproxy.stats.bindAddress": {value: "0.0.0.0"}, "haproxy.stats.bindPort": {"9090", true},
		"cloudProvider.aws.elbs.internal": on, "cloudProvider.aws.elbs.listeners.protocol": {value: "TCP"},
	},
	Frontend: {"bindAddress": {value: "0.0.0.0"}, "bindPort": {value: "0"}},
	Backend: {
		"balance":                        {value: "roundrobin"},
		"rewriteHttp.request.forwardfor": on, "rewriteHttp.request.xForwardedPort": on,
		"rewriteHttp.request.xForwardedProtoHttpsIfTls": on, "rewriteHttp.request.setHostHeader": on,
		"rewriteHttp.request.rewritePath": on, "rewriteHttp.response.rewriteLocation": on,
		"rewriteHttp.sticky.enabled": on, "services.endpoint.check.enabled": on,
		"services.endpoint.type": {value: "AUTO_IP"}, "services.endpoint.port": {value: "-1"},
	},
}

// leaves are the members of one part that are not at their default.
type leaves struct {
	part   Part
	values map[string]string
	lists  map[string][]string
}

func flatten(part Part, doc gjson.Result) leaves {
	l := leaves{part, map[string]string{}, map[string][]string{}}
	l.walk("", "", doc)
	if part == Frontend && doc.Exists() {
		l.values["name"] = frontendName(doc) // Edge-LB stores the one it makes up
	}
	return l
}

// walk adds the value at path; shape is the path without indexes.
func (l leaves) walk(path, shape string, v gjson.Result) {
	switch {
	case v.Type == gjson.Null, shape == "haproxy.frontends", shape == "haproxy.backends", shape == "linkBackend.map":
	case v.IsObject():
		if shape == "redirectToHttps" || shape == "rewriteHttp.sticky" {
			l.values[path] = "set" // these act even when they are empty
		}
		if path != "" {
			path += "."
			shape += "."
		}
		v.ForEach(func(key, member gjson.Result) bool {
			l.walk(path+key.Str, shape+key.Str, member)
			return true
		})
	case v.IsArray():
		for i, element := range v.Array() {
			switch {
			case shape == "secrets":
				l.lists[path] = append(l.lists[path], describeSecret(element))
			case element.Type == gjson.JSON:
				l.walk(path+"["+strconv.Itoa(i)+"]", shape, element)
			default:
				l.lists[path] = append(l.lists[path], scalar(element))
			}
		}
	default:
		f := defaults[l.part][shape]
		text := scalar(v)
		zero := v.Type != gjson.True && v.Str == "" && v.Num == 0
		keepsZero := f.keepsZero || strings.HasPrefix(shape, "environmentVariables.")
		absent := zero && !keepsZero
		if !absent && text != f.value {
			l.values[path] = text
		}
	}
}

func scalar(v gjson.Result) string {
	if v.Type == gjson.Number {
		return strconv.FormatFloat(v.Num, 'f', -1, 64)
	}
	return cmp.Or(v.String(), `""`)
}

func describeSecret(s gjson.Result) string {
	path := s.Get("secret").Str
	file := s.Get("file").Str
	if path == file || strings.HasSuffix(path, "/"+file) {
		return path
	}
	return path + " as " + file
}

var index = regexp.MustCompile(`\[\d+\]`)

// fields adds the changes to the members of one part, which may be absent on
// one side.
func (d *differ) fields(at Change, before, after gjson.Result) {
	was := flatten(at.Part, before)
	is := flatten(at.Part, after)
	both := before.Exists() && after.Exists()
	for _, path := range sortedKeys(was.values, is.values) {
		old, next := was.values[path], is.values[path]
		if both {
			f := defaults[at.Part][index.ReplaceAllString(path, "")]
			old = cmp.Or(old, f.value)
			next = cmp.Or(next, f.value)
		}
		unknown := false
		if at.Part == Pool && defaultsByServer(path, both) {
			unknown = old == "" || next == ""
		}
		at.Field = path
		switch {
		case old == next, unknown, !both && inSummary(at.Part, path):
		case old == "":
			d.add(at, Added, "", next)
		case next == "":
			d.add(at, Removed, old, "")
		default:
			d.add(at, Changed, old, next)
		}
	}
	for _, path := range sortedKeys(was.lists, is.lists) {
		at.Field = path
		d.list(at, was.lists[path], is.lists[path])
	}
}

// defaultsByServer reports whether a member of a pool has a default that only
// the server knows. The namespace of a pool that is created or deleted is
// always shown.
func defaultsByServer(path string, both bool) bool {
	if path == "namespace" {
		return both
	}
	return path == "packageVersion"
}

// inSummary reports whether the line that adds or removes a whole part stands
// for this member too.
func inSummary(part Part, path string) bool {
	if part == Frontend {
		return path == "name" || path == "protocol" || path == "bindPort"
	}
	return path == "name" || part == Backend
}

var note = regexp.MustCompile(`^# certificate (\S+) # edgesync .*:([^:]+):([^:]+):([^:]+)$`)

func (d *differ) list(list Change, before, after []string) {
	for _, p := range align(before, after, func(s string) string { return s }) {
		if p.before >= 0 && p.after >= 0 && !p.moved {
			continue
		}
		at := list
		text := cmp.Or(item(after, p.after), item(before, p.before))
		if m := note.FindStringSubmatch(text); m != nil && at.Field == "miscStrs" {
			at.Field = CertificateNote
			text = m[4] + " " + m[2] + "/" + m[3] + " uses " + m[1]
		}
		switch {
		case p.before < 0:
			d.add(at, Added, "", text)
		case p.after < 0:
			d.add(at, Removed, text, "")
		default:
			d.add(p.placed(at), Moved, text, text)
		}
	}
}

func sortedKeys[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
