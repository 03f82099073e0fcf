package model

import "strings"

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

// IsForwardingLine reports whether a line corrects X-Forwarded-Proto.
func IsForwardingLine(text string) bool {
	return strings.HasPrefix(text, "http-request set-header X-Forwarded-Proto ") ||
		strings.HasPrefix(text, "http-request del-header X-Forwarded-Proto")
}
