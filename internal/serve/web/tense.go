package web

import (
	"regexp"
	"strings"
)

// pastPhrases has the phrases of the answers, each followed by its past tense.
var pastPhrases = strings.NewReplacer(
	"goes to ", "went to ", "gets 4", "got 4", "gets 5", "got 5", "get 403", "got 403", "it comes from ", "it came from ",
	"reaches no ", "reached no ", "reaches a frontend that speaks", "reached a frontend that spoke",
	"is redirected", "was redirected", "is closed", "was closed", "are disconnected", "were disconnected",
	"rule matches", "rule matched", "there is no ", "there was no ", " has no ", " had no ", "is in maintenance", "was in maintenance",
	"a server is healthy", "a server was healthy", "none has been", "none had been", "have not been seen", "had not been seen",
	"follows listens", "followed listened", "is not in Edge-LB", "was not in Edge-LB", "has a line that redirects", "had a line that redirected",
	"is pinned to", "was pinned to", "changes wait until", "changes waited for", "is gone, but has", "was gone, but had",
	"comes first", "came first", " has the ", " had the ", " has an Exact", " had an Exact", "it asks for", "it asked for",
	"is unmanaged, and may act", "was unmanaged, and may have acted", "nothing is written", "nothing was written",
	"the pool is ", "the pool was ", " is due", " was due", "is not settled", "was not settled", "instances refuse ", "instances refused ",
	" runs it", " ran it",
)

// quotedOrNot matches a quotation, or what lies between two.
var quotedOrNot = regexp.MustCompile(`"(?:\\.|[^"\\])*"|[^"]+`)

// inThePast changes the tense of edgesync's own words. What users write is either
// quoted or has no space, and so stays as it is.
func inThePast(text string) string {
	return quotedOrNot.ReplaceAllStringFunc(text, func(part string) string {
		if strings.HasPrefix(part, `"`) {
			return part
		}
		return pastPhrases.Replace(part)
	})
}
