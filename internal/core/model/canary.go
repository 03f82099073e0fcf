package model

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// Canary says whose the canary in a backend is, and which requests go to it or
// stay away from it whatever the weights.
type Canary struct {
	// Ingress and Service are names in the namespace of the backend's owner.
	Ingress string `json:"ingress"`
	Service string `json:"service"`
	// Port is the number of the Service's port.
	Port string `json:"port"`
	CanaryMatch
}

// CanaryMatch is how a request asks for a canary.
type CanaryMatch struct {
	// Header has to be Value or else to match Pattern. If both are empty, it may
	// say "always" or "never", as Cookie may.
	Header  string `json:"header,omitempty"`
	Value   string `json:"value,omitempty"`
	Pattern string `json:"pattern,omitempty"`
	Cookie  string `json:"cookie,omitempty"`
}

// FieldName matches the names of headers and cookies that are safe in haproxy.cfg.
var FieldName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$`)

// Variant is one of the backends that a route with a canary has in place of its
// Service's.
type Variant string

// The variants.
const (
	// Weighted shares out the requests that state no wish.
	Weighted Variant = "weighted"
	// CanaryOnly sends only to the canary, and MainOnly only to the rest.
	CanaryOnly Variant = "always"
	MainOnly   Variant = "never"
)

// Overrides returns the variants that a request can ask for.
func (m CanaryMatch) Overrides() []Variant {
	switch {
	case m.Cookie != "", m.Header != "" && m.Value == "" && m.Pattern == "":
		return []Variant{CanaryOnly, MainOnly}
	case m.Header != "":
		return []Variant{CanaryOnly}
	}
	return nil
}

// String says which requests go to the canary, or returns "" if only its weight counts.
func (m CanaryMatch) String() string {
	var parts []string
	switch {
	case m.Value != "":
		parts = append(parts, fmt.Sprintf("header %s is %q", m.Header, m.Value))
	case m.Pattern != "":
		parts = append(parts, fmt.Sprintf("header %s matches %q", m.Header, m.Pattern))
	case m.Header != "":
		parts = append(parts, fmt.Sprintf(`header %s is "always"`, m.Header))
	}
	if m.Cookie != "" {
		parts = append(parts, fmt.Sprintf(`cookie %s is "always"`, m.Cookie))
	}
	return strings.Join(parts, " or ")
}

// Backend names a variant of an Ingress's backend. The mark follows a dot, which
// no Service has in its name.
func (c Canary) Backend(backend string, v Variant) string {
	plain := PlainBackend(backend)
	at := max(0, strings.LastIndex(plain, ":"))
	sum := sha256.Sum256([]byte(c.Ingress + " " + c.Service + " " + c.Port))
	return fmt.Sprintf("%s.%s-%x%s", plain[:at], v, sum[:4], plain[at:])
}

var variantMark = regexp.MustCompile(`\.(weighted|always|never)-[0-9a-f]{8}(:[^:]*)$`)

// VariantOf returns "" for a backend that has no variant's name. A Weighted one
// has none if no other route needs the plain name.
func VariantOf(backend string) Variant {
	// Plans ask this of every rule, so most names are spared the search.
	upToPort := backend[:max(0, strings.LastIndex(backend, ":"))]
	if !strings.Contains(upToPort[strings.LastIndex(upToPort, ":")+1:], ".") {
		return ""
	}
	if parts := variantMark.FindStringSubmatch(backend); parts != nil {
		return Variant(parts[1])
	}
	return ""
}

// PlainBackend returns a backend's name without the mark of a variant.
func PlainBackend(backend string) string {
	if VariantOf(backend) == "" {
		return backend
	}
	return variantMark.ReplaceAllString(backend, "$2")
}

// IsOverride reports whether only a header or a cookie leads to a backend. Its rule
// repeats an earlier one, and is there because Edge-LB wants every backend named.
func IsOverride(backend string) bool {
	v := VariantOf(backend)
	return v == CanaryOnly || v == MainOnly
}

const canaryNote = "# canary "

func (c *Canary) fields() map[string]*string {
	return map[string]*string{
		"ingress": &c.Ingress, "service": &c.Service, "port": &c.Port,
		"header": &c.Header, "value": &c.Value, "pattern": &c.Pattern, "cookie": &c.Cookie,
	}
}

// Note returns the comment that records a canary in its Weighted backend. The
// frontends' lines are made from it, so they follow other rules even while the
// backend is only carried over.
func (c Canary) Note() string {
	values := url.Values{}
	for name, text := range c.fields() {
		if *text != "" {
			values.Set(name, *text)
		}
	}
	// With its dots, a value could be redacted as a token.
	return canaryNote + strings.ReplaceAll(values.Encode(), ".", "%2E")
}

// CanaryIn returns the canary that a backend's lines record, or nil.
func CanaryIn(lines []string) *Canary {
	for _, line := range lines {
		if !strings.Contains(line, "canary") {
			continue
		}
		rest, noted := strings.CutPrefix(Respace(line), canaryNote)
		encoded, _, _ := strings.Cut(rest, " ")
		values, err := url.ParseQuery(encoded)
		if !noted || err != nil {
			continue
		}
		var c Canary
		for name, text := range c.fields() {
			*text = values.Get(name)
		}
		isSafe := func(name string) bool { return name == "" || FieldName.MatchString(name) }
		if c.Ingress != "" && isSafe(c.Header) && isSafe(c.Cookie) {
			return &c
		}
	}
	return nil
}

const canaryVariable = "txn.edgesync_canary_"

// CanaryVariable names the variable in which a frontend keeps the backend that its
// rules will choose. Daemons that share a frontend have one each.
func (n Names) CanaryVariable() string {
	sum := sha256.Sum256([]byte(n.prefix))
	return fmt.Sprintf("%s%x", canaryVariable, sum[:4])
}

// IsCanaryLine reports whether a frontend's line is among those that send
// requests to an override, for whichever cluster.
func IsCanaryLine(line string) bool { return strings.Contains(line, "var("+canaryVariable) }
