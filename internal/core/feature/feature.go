// Package feature holds the features that an object can turn on for its
// backends. Each has one file, with its annotation, the keys that other
// controllers have for it, what it writes for HAProxy, and what "why" says of
// it. It is pure.
//
// To add one, write its file, and give it a field in [Settings] and a place in
// [All]. A feature whose lines answer or reroute a request must also be taught
// to package routing; until then, "why" lists those lines as doubts.
package feature

import (
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
)

// All lists the features in the order in which they are parsed, written and
// described. To reorder it would rewrite pools.
var All = []Feature{
	balance, stickyCookie, healthCheck, proxyProtocol, timeouts, maintenance, redirects, rewrites,
	limits, cors, hsts, requestHeaders, responseHeaders,
}

// Settings is what an object asks of each feature. Its text is safe in
// haproxy.cfg. It is stored, so a field's JSON name never changes.
type Settings struct {
	// Balance is stored with each backend instead, since the Services behind a
	// backend can overrule it.
	Balance Balance `json:"-"`
	// Cookie starts the name of each backend's sticky cookie.
	Cookie     string        `json:"cookie,omitempty"`
	HealthPath string        `json:"healthPath,omitempty"`
	Proxy      ProxyProtocol `json:"proxy,omitempty"`
	Timeouts   Timeouts      `json:"timeouts,omitzero"`

	Maintenance bool      `json:"maintenance,omitempty"`
	Redirects   Redirects `json:"redirects,omitzero"`
	Rewrite     Rewrite   `json:"rewrite,omitzero"`

	Limits Limits `json:"limits,omitzero"`
	CORS   CORS   `json:"cors,omitzero"`
	// HSTS is the value of Strict-Transport-Security.
	HSTS            string   `json:"hsts,omitempty"`
	RequestHeaders  []Header `json:"requestHeaders,omitempty"`
	ResponseHeaders []Header `json:"responseHeaders,omitempty"`
}

// Feature is all that edgesync knows about one feature.
type Feature struct {
	// Key is our annotation. It is empty if the feature has only Aliases.
	Key string
	// Parse reads a Key whose value is plain text, and Fields one whose value
	// is a YAML mapping. Hints has advice on keys that the mapping lacks.
	Parse  Parser
	Fields []Field
	Hints  map[string]string
	// ServiceAdvice, if set, limits Key to Ingresses, and says what a Service
	// should do instead.
	ServiceAdvice string

	// Aliases are the keys of other controllers that are honoured. Key
	// replaces them all, unless it has Fields.
	Aliases []Alias
	// Qualifiers are Aliases that are also read for a value that means "off".
	Qualifiers []Alias
	// Similar names, as an Alias does, the keys that are not honoured and for
	// which the warning recommends Key.
	Similar string
	// OptIn marks Aliases that dklb and earlier versions of edgesync ignored.
	// They do not count where paths have dklb's meaning.
	OptIn bool

	// Visible says that it changes what a client or a Service sees of a request that
	// is forwarded. "impact" then reports any change to what Describe says.
	Visible bool

	// Write adds the feature to a backend. It is called for every backend.
	Write func(s Settings, b *Backend)
	// Describe says what a written backend has of the feature. lines are our
	// own among its miscStrs, without their comments.
	Describe func(b *edgelbclient.Backend, lines []string) []string
}

// Parser checks trimmed text that is not empty, and stores it if it is valid.
// The owner reads the error after the quoted text: `"x" is not known; ...`.
type Parser func(text string, s *Settings) error

// Field is one key of an annotation that is a YAML mapping.
type Field struct {
	Name  string
	Parse Parser
	// ServiceWarning, if set, is given to a Service that states the field.
	ServiceWarning string
}

// Alias is a set of other controllers' keys that mean the same.
type Alias struct {
	// Names are separated by blanks and in lower case, with - for _, and a *
	// stands for any text. A name with a / is compared with the whole key, and
	// any other with what follows the key's /.
	Names string
	// Read is not called for a value that is empty or means "off". With a
	// [Skip] the object is served without the key. Any other error refuses the
	// object, as a Parser's does.
	Read func(in Foreign, s *Settings) error
}

// Foreign is another controller's annotation.
type Foreign struct {
	// Value is trimmed. Word is Value in lower case, and Quoted is Value made
	// safe for a message.
	Key, Value, Word, Quoted string
	// On says that Value is a word such as "true".
	On bool
	// OnIngress says that the key is on an Ingress, and OnBackend that it is on
	// a Service to which an Ingress sends. Otherwise it is on a Service that
	// edgesync publishes.
	OnIngress, OnBackend bool
	// Other returns the value of another key of the object, or "" if that is
	// absent or to be ignored.
	Other func(key string) string
	// Own is what our annotations state.
	Own Settings
}

// SwitchedOn are the words that turn another controller's switch on.
var SwitchedOn = strings.Fields("true on yes enabled 1")

// Skip is the error of an Alias whose value cannot be honoured and is safe to
// leave out.
type Skip struct {
	// Advice is empty to recommend the feature's Key.
	Advice string
}

// Error returns the advice.
func (s Skip) Error() string { return s.Advice }

// Backend is a backend that is being written.
type Backend struct {
	// Doc takes the backend's fields. Its lines and services are set later,
	// from Lines and Servers.
	Doc *edgelbclient.Backend
	// Service and Port say where an Ingress's backend sends, as the Ingress
	// spells them.
	Service, Port string
	// HTTPSOnly says that the owner serves no request over plain HTTP.
	HTTPSOnly bool
	// CookieKey is text that clients cannot guess. It is empty when planning from a
	// log whose daemon still used Edge-LB's cookie.
	CookieKey string
	// Routes are those that send to it, in the order in which they are tried. They
	// are given only with a rewrite's target, and to a Fallback.
	Routes []Route
	// Fallback says that it also takes requests that are not its owner's.
	Fallback bool
	// Table is given only with limits.
	Table Table
	// Lines follow the source ranges and the redirect to HTTPS.
	Lines   []string
	Servers []Server
}

// Route is one path of one host. Groups is its Pattern with the path's groups.
type Route struct {
	Host, Path, Pattern, Groups string
}

// Server is one Service's part in a Backend.
type Server struct {
	// HealthPort is where a node says whether it has a ready pod, or 0.
	HealthPort int
	// Check follows the word "check" on the server's line, and Options follow
	// that.
	Check   string
	Options []string
}

// Write adds every feature to a backend.
func Write(s Settings, b *Backend) {
	for i := range All {
		All[i].Write(s, b)
	}
}

// Describe says which features a written backend has, a phrase for each.
func Describe(b *edgelbclient.Backend, lines []string) (phrases []string) {
	for i := range All {
		phrases = append(phrases, All[i].Describe(b, lines)...)
	}
	return phrases
}

// DescribeVisible is [Describe] for the features that are Visible.
func DescribeVisible(b *edgelbclient.Backend, lines []string) (phrases []string) {
	for i := range All {
		if All[i].Visible {
			phrases = append(phrases, All[i].Describe(b, lines)...)
		}
	}
	return phrases
}

// KeepsRoute reports whether a line is a feature's that leaves a request on its way,
// provided that its client is within its limits.
func KeepsRoute(line string) bool {
	return strings.HasPrefix(line, setVariable) || strings.HasPrefix(line, trackClient) || strings.HasPrefix(line, denyExcess)
}
