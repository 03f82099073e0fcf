package pattern

import "strings"

// ChallengePrefix starts the path at which an ACME server checks a host.
const ChallengePrefix = "/.well-known/acme-challenge/"

// IsChallenge reports whether a path's pattern is for challenges alone. In a
// regular expression the dot is seldom escaped.
func IsChallenge(pattern string) bool {
	rest := strings.TrimPrefix(ChallengePrefix, "/.")
	return strings.HasPrefix(pattern, `^/\056`+rest) || strings.HasPrefix(pattern, "^/."+rest)
}
