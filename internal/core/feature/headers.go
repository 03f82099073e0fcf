package feature

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
)

// The annotations that set and remove headers. Each has lines of "Name: value"
// and "-Name".
const (
	RequestHeadersKey  = "edgesync.dcos.io/request-headers"
	ResponseHeadersKey = "edgesync.dcos.io/response-headers"
)

// Header is one to set, or to remove if Value is empty.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
}

var (
	requestHeaders = headerFeature(RequestHeadersKey, "request", "custom-request-headers request-set-header proxy-set-headers",
		func(s *Settings) *[]Header { return &s.RequestHeaders })
	responseHeaders = headerFeature(ResponseHeadersKey, "response", "custom-response-headers response-set-header custom-headers",
		func(s *Settings) *[]Header { return &s.ResponseHeaders })
)

// headerFeature returns the feature for one side, which is "request" or "response".
func headerFeature(key, side, similar string, field func(*Settings) *[]Header) Feature {
	return Feature{
		Key:           key,
		ServiceAdvice: "have the application do it",
		Similar:       similar,
		Visible:       true,
		Parse: func(text string, s *Settings) (err error) {
			*field(s), err = parseHeaders(text)
			return err
		},
		Write:    func(s Settings, b *Backend) { writeHeaders(side, *field(&s), b) },
		Describe: func(_ *edgelbclient.Backend, lines []string) []string { return describeHeaders(side, lines) },
	}
}

const (
	headerName = `[A-Za-z0-9][A-Za-z0-9_-]*`
	// maxHeaderBytes is the room that HAProxy keeps for changes to a message.
	maxHeaderBytes = 1024
	maxHeaders     = 20
)

var (
	headerEntry = regexp.MustCompile(`^(?:-(` + headerName + `)|(` + headerName + `):[ \t]*([!-~][ -~]*))$`)
	// reservedHeader has what routing, guards and the framing of messages rely on.
	// Some servers take _ for -.
	reservedHeader = regexp.MustCompile(`(?i)^(host|forwarded|x[-_](forwarded|edgesync)[-_].*|content[-_]length|transfer[-_]encoding|` +
		`(proxy[-_])?connection|keep[-_]alive|upgrade|te|trailer|expect)$`)
	credential = regexp.MustCompile(`(?im)(^|\r)\W*(cookie|[\w-]*(authorization|token|secret|password|api[-_]?key)[\w-]*)\W*:|:\W*bearer\s|eyJ[\w-]{8,}\.`)
)

// HoldsCredential reports whether an annotation would set a header to what looks
// like a credential. Such a value is refused, and must not be logged.
func HoldsCredential(key, value string) bool {
	return (key == RequestHeadersKey || key == ResponseHeadersKey) && credential.MatchString(value)
}

func parseHeaders(text string) (headers []Header, err error) {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	if len(text) > maxHeaderBytes || len(lines) > maxHeaders {
		return nil, fmt.Errorf("is too long; write up to %d lines, and %d bytes in all", maxHeaders, maxHeaderBytes)
	}
	for _, line := range lines {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		parts := headerEntry.FindStringSubmatch(line)
		if parts == nil {
			return nil, fmt.Errorf(`has the line %.40q; write "Name: value" in plain ASCII to set a header, or "-Name" to remove one`, line)
		}
		h := Header{Name: parts[1] + parts[2], Value: parts[3]}
		if reservedHeader.MatchString(h.Name) {
			return nil, fmt.Errorf("names %.40q, on which routing, guards or HTTP itself rely; remove that line", h.Name)
		}
		if slices.ContainsFunc(headers, func(other Header) bool { return strings.EqualFold(other.Name, h.Name) }) {
			return nil, fmt.Errorf("names %.40q twice; join the values with commas", h.Name)
		}
		headers = append(headers, h)
	}
	return headers, nil
}

// A value is written as one word, in which neither HAProxy nor a reader of the
// pool finds a variable, a condition or a comment.
var (
	escapeValue   = strings.NewReplacer("%", "%%", " ", `\x20`, `"`, `\x22`, "#", `\x23`, "$", `\x24`, "'", `\x27`, `\`, `\x5c`)
	unescapeValue = strings.NewReplacer("%%", "%", `\x20`, " ", `\x22`, `"`, `\x23`, "#", `\x24`, "$", `\x27`, "'", `\x5c`, `\`)
)

// The quotes around a name mean nothing to HAProxy. They tell these lines from
// those of other features.
var headerLine = regexp.MustCompile(`^http-(request|response) (?:set|del)-header '(\S+)' ?(\S*)$`)

func writeHeaders(side string, headers []Header, b *Backend) {
	for _, h := range headers {
		if h.Value == "" {
			b.Lines = append(b.Lines, fmt.Sprintf("http-%s del-header '%s'", side, h.Name))
		} else {
			b.Lines = append(b.Lines, fmt.Sprintf("http-%s set-header '%s' %s", side, h.Name, escapeValue.Replace(h.Value)))
		}
	}
}

func describeHeaders(side string, lines []string) (phrases []string) {
	for _, line := range lines {
		switch parts := headerLine.FindStringSubmatch(line); {
		case parts == nil || parts[1] != side:
		case parts[3] == "":
			phrases = append(phrases, fmt.Sprintf("removes the %s header %s", side, parts[2]))
		default:
			phrases = append(phrases, fmt.Sprintf("sets the %s header %s: %s", side, parts[2], unescapeValue.Replace(parts[3])))
		}
	}
	return phrases
}
