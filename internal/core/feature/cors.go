package feature

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
)

// CORS says which other sites' pages may read an Ingress's answers. Lists are
// joined by commas, and an empty field stands for ingress-nginx's default.
type CORS struct {
	Enabled       bool   `json:"enabled,omitempty"`
	Origins       string `json:"origins,omitempty"`
	Methods       string `json:"methods,omitempty"`
	Headers       string `json:"headers,omitempty"`
	Exposed       string `json:"exposed,omitempty"`
	MaxAge        string `json:"maxAge,omitempty"`
	NoCredentials bool   `json:"noCredentials,omitempty"`
}

const (
	enableCORSKey = nginxPrefix + "enable-cors"

	defaultCORSMethods = "GET,PUT,POST,DELETE,PATCH,OPTIONS"
	defaultCORSHeaders = "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization"
	defaultCORSMaxAge  = "1728000"

	maxOriginBytes = 1024
	// maxNameBytes leaves room in the 1 KiB that HAProxy keeps for changes to an answer.
	maxNameBytes = 512
)

var cors = Feature{
	Aliases: []Alias{{enableCORSKey, readEnableCORS}},
	Qualifiers: []Alias{
		corsQualifier("allow-origin", parseOrigins),
		corsQualifier("allow-methods", func(text string, c *CORS) error { return parseNames(text, &c.Methods) }),
		corsQualifier("allow-headers", func(text string, c *CORS) error { return parseNames(text, &c.Headers) }),
		corsQualifier("expose-headers", func(text string, c *CORS) error { return parseNames(text, &c.Exposed) }),
		corsQualifier("allow-credentials", parseCredentials),
		corsQualifier("max-age", parseCORSMaxAge),
	},
	OptIn:    true,
	Visible:  true,
	Write:    writeCORS,
	Describe: describeCORS,
}

func readEnableCORS(in Foreign, s *Settings) error {
	if !in.On {
		return notSwitchedOn
	}
	// Without its list, CORS would be for any origin.
	if strings.Contains(in.Other(nginxPrefix+"cors-allow-origin"), "$") {
		return Skip{"cors-allow-origin has a variable; list the origins there"}
	}
	s.CORS.Enabled = true
	return nil
}

// corsQualifier returns a key that is read only where CORS is on.
func corsQualifier(name string, parse func(string, *CORS) error) Alias {
	return Alias{nginxPrefix + "cors-" + name, func(in Foreign, s *Settings) error {
		if !slices.Contains(SwitchedOn, strings.ToLower(in.Other(enableCORSKey))) {
			return nil
		}
		if strings.Contains(in.Value, "$") {
			return noVariables
		}
		return parse(in.Value, &s.CORS)
	}}
}

var (
	origin    = regexp.MustCompile(`^(\*|null|[a-z][a-z0-9-]*://(\*\.)?[a-z0-9][a-z0-9._-]*(:[0-9]{1,5})?)$`)
	nameOrAny = regexp.MustCompile(`^(\*|` + headerName + `)$`)
)

// checkedList returns the items of a list, or false if it is empty, is longer than
// limit bytes or has an invalid item.
func checkedList(text string, valid *regexp.Regexp, limit int) ([]string, bool) {
	items := strings.Fields(strings.ReplaceAll(text, ",", " "))
	isInvalid := func(item string) bool { return !valid.MatchString(item) }
	return items, len(items) > 0 && len(text) <= limit && !slices.ContainsFunc(items, isInvalid)
}

func parseOrigins(text string, c *CORS) error {
	origins, ok := checkedList(strings.ToLower(text), origin, maxOriginBytes)
	if !ok {
		return fmt.Errorf("is not a list of origins; write *, or up to %d bytes such as https://a.example, https://*.b.example:8443, with no path", maxOriginBytes)
	}
	if !slices.Contains(origins, "*") {
		c.Origins = strings.Join(origins, ",")
	}
	return nil
}

func parseNames(text string, list *string) error {
	names, ok := checkedList(text, nameOrAny, maxNameBytes)
	if !ok {
		return fmt.Errorf("is not a list of names; write up to %d bytes of letters, digits, _ and -, with commas between names", maxNameBytes)
	}
	*list = strings.Join(names, ",")
	return nil
}

func parseCredentials(text string, c *CORS) error {
	allowed, err := strconv.ParseBool(text)
	if err != nil {
		return errors.New("is neither true nor false; write one of those")
	}
	c.NoCredentials = !allowed
	return nil
}

func parseCORSMaxAge(text string, c *CORS) error {
	seconds, err := strconv.ParseInt(text, 10, 32)
	if err != nil || seconds < -1 {
		return errors.New("is not a number of seconds; write one such as 600")
	}
	c.MaxAge = strconv.FormatInt(seconds, 10)
	return nil
}

const (
	// requestOrigin is the first such header, so that what is tested is what is sent back.
	requestOrigin = "req.fhdr(origin,1)"
	setOrigin     = setVariable + "origin) "
	setPreflight  = setVariable + "preflight) int(1) if { method OPTIONS } { req.hdr(access-control-request-method) -m found }"
	hasOrigin     = " { var(" + variable + "origin) -m found }"
	isPreflight   = " { var(" + variable + "preflight) -m found }"
	setCORSHeader = "http-response set-header Access-Control-"
)

// The ways between a list of origins and the alternatives of its pattern.
var (
	originsToPattern = strings.NewReplacer(",", "|", "*", "[a-z0-9-]+", ".", "[.]")
	patternToOrigins = strings.NewReplacer("|", ", ", "[a-z0-9-]+", "*", "[.]", ".")
)

func writeCORS(s Settings, b *Backend) {
	c := s.CORS
	if !c.Enabled {
		return
	}
	allowedOrigin := "*"
	var ifAllowed string
	if c.Origins == "" {
		b.Lines = append(b.Lines, setPreflight)
	} else {
		allowedOrigin = "%[var(" + variable + "origin)]"
		ifAllowed = " if" + hasOrigin
		b.Lines = append(b.Lines,
			fmt.Sprintf("%s%s if { %[2]s -i -m reg ^(%s)$ }", setOrigin, requestOrigin, originsToPattern.Replace(c.Origins)),
			setPreflight+hasOrigin,
			"http-response add-header Vary Origin")
	}
	set := func(name, value, condition string) {
		b.Lines = append(b.Lines, setCORSHeader+name+" "+value+condition)
	}
	set("Allow-Origin", allowedOrigin, ifAllowed)
	if !c.NoCredentials {
		set("Allow-Credentials", "true", ifAllowed)
	}
	if c.Exposed != "" {
		set("Expose-Headers", c.Exposed, ifAllowed)
	}
	set("Allow-Methods", cmp.Or(c.Methods, defaultCORSMethods), " if"+isPreflight)
	set("Allow-Headers", cmp.Or(c.Headers, defaultCORSHeaders), " if"+isPreflight)
	set("Max-Age", cmp.Or(c.MaxAge, defaultCORSMaxAge), " if"+isPreflight)
	// HAProxy cannot answer by itself before 2.2, so the Service's refusal becomes a
	// success. That is no 204, since it may have a body.
	b.Lines = append(b.Lines, "http-response set-status 200 if"+isPreflight+" { status 300:303 305:599 }")
}

func describeCORS(_ *edgelbclient.Backend, lines []string) []string {
	origins := "any origin"
	var terms []string
	for _, line := range lines {
		if strings.HasPrefix(line, setOrigin) {
			_, list, _ := strings.Cut(line, "^(")
			origins = patternToOrigins.Replace(strings.TrimSuffix(list, ")$ }"))
		}
		rest, found := strings.CutPrefix(line, setCORSHeader)
		if found {
			terms = append(terms, firstTwoWords(rest))
		}
	}
	if len(terms) == 0 {
		return nil
	}
	defaults := []string{"Allow-Methods " + defaultCORSMethods, "Allow-Headers " + defaultCORSHeaders, "Max-Age " + defaultCORSMaxAge}
	stated := slices.DeleteFunc(terms[1:], func(term string) bool { return slices.Contains(defaults, term) })
	return []string{strings.Join(append([]string{"CORS for " + origins}, stated...), ", ")}
}
