package model

import (
	"regexp"
	"strconv"
	"strings"
)

// FrontendLine returns a line that belongs to a frontend of ours, not to one of
// the owners on it.
func (n Names) FrontendLine(text string) string { return text + n.frontendComment() }

// CutFrontendLine undoes FrontendLine, or returns false for any other line.
func (n Names) CutFrontendLine(line string) (text string, ours bool) {
	return strings.CutSuffix(Respace(line), n.frontendComment())
}

func (n Names) frontendComment() string { return lineComment + n.prefix + "frontend" }

// IsRedirectLine reports whether a line sends requests to HTTPS.
func IsRedirectLine(text string) bool {
	return strings.HasPrefix(text, "http-request redirect prefix https://%[req.hdr(host),") ||
		strings.HasPrefix(text, "http-request redirect scheme https")
}

var redirectLocation = regexp.MustCompile(`^http-request redirect prefix https://%\[req\.hdr\(host\),field\(1,:\)](?::([0-9]+))? `)

// RedirectPort returns the port that a redirect of ours adds to the host, or 0 if
// it adds none. It returns false for any other line.
func RedirectPort(line string) (port int, ours bool) {
	parts := redirectLocation.FindStringSubmatch(Respace(line))
	if parts == nil {
		return 0, false
	}
	port, _ = strconv.Atoi(parts[1]) // it may be empty
	return port, true
}

// IsForwardingLine reports whether a line corrects X-Forwarded-Proto.
func IsForwardingLine(text string) bool {
	return strings.HasPrefix(text, "http-request set-header X-Forwarded-Proto ") ||
		strings.HasPrefix(text, "http-request del-header X-Forwarded-Proto")
}
