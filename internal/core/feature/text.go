package feature

import (
	"fmt"
	"strings"

	"github.com/edgesync/edgesync/internal/core/pattern"
)

// This file has what several features use to read values and to write lines.

const (
	nginxPrefix = "nginx.ingress.kubernetes.io/"

	// notChallenge exempts an ACME challenge. It spells out the token, since a
	// mere prefix would let "/../" through to the Service.
	notChallenge = "!{ path_reg ^/[.]well-known/acme-challenge/[A-Za-z0-9_-]+$ }"

	// pathCharacter is one that means nothing in haproxy.cfg, or an escape.
	pathCharacter = `[A-Za-z0-9/._~!&()*+,;=:@-]|%[0-9A-Fa-f]{2}`
	// maxLocation leaves room in the 1 KiB that HAProxy keeps for changes to a request.
	maxLocation = 512
)

// A variable carries a fact of the request over to the lines for its answer.
const (
	variable    = "txn.edgesync_"
	setVariable = "http-request set-var(" + variable
)

var (
	notSwitchedOn = Skip{`write "true"`}
	noVariables   = Skip{"edgesync has no variables there; write the value out"}
)

func notPath(example string) error {
	return fmt.Errorf("is not a path; write one such as %s, of at most %d bytes, with blanks, quotes and the like as %%XX", example, maxLocation)
}

// escape makes checked text literal in one of HAProxy's formats.
var escape = strings.NewReplacer("%", "%%", "#", `\#`).Replace

func hostTest(fetch, host string) string {
	return "{ " + fetch + " -i -m reg " + pattern.Host(host) + " }"
}

// wordAfter returns the word that follows start in a line, unescaped, or "" if the
// line starts otherwise.
func wordAfter(line, start string) string {
	rest, found := strings.CutPrefix(line, start)
	if !found {
		return ""
	}
	value, _, _ := strings.Cut(rest, " ")
	return strings.ReplaceAll(value, "%%", "%")
}

func firstTwoWords(text string) string {
	words := strings.Fields(text)
	return strings.Join(words[:min(2, len(words))], " ")
}
