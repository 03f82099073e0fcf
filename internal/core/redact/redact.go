// Package redact takes credentials out of a pool's document before it is
// logged or shown. Operators write them there by hand, and an annotation can
// hold one. What is read back from the log is therefore not the pool that
// Edge-LB has: see [Logged] and [Originals].
package redact

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Marker starts each replacement.
const Marker = "(redacted-"

// word runs to the next space or quote within a JSON string.
const word = `(?:[^\s"\\]|\\[^"nrt])+`

// Each pattern's group is what is replaced. Every match has the hint in it, in
// any case if the pattern allows that. It spares a large pool the search.
var patterns = []struct {
	hint     string
	contains func(text, hint string) bool
	re       *regexp.Regexp
}{
	{"PRIVATE KEY", strings.Contains, regexp.MustCompile(`(-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----(?:[^"\\]|\\.)*)`)},
	{"eyJ", strings.Contains, regexp.MustCompile(`(eyJ[\w-]{8,}\.[\w-]+\.[\w-]*)`)},
	{"bearer", containsFold, regexp.MustCompile(`(?i)\bbearer\\* +(` + word + `)`)},
	{"Basic", strings.Contains, regexp.MustCompile(`\bBasic\\* +(` + word + `)`)},
	{"en=", containsFold, regexp.MustCompile(`(?i)token=(` + word + `)`)},
	{"password ", strings.Contains, regexp.MustCompile(`password +(` + word + `)`)},
	{"stats auth ", strings.Contains, regexp.MustCompile(`stats auth +(` + word + `)`)},
}

// containsFold is [strings.Contains] for an ASCII hint in any case.
func containsFold(text, hint string) bool {
	last := hint[len(hint)-1:]
	for _, ending := range []string{strings.ToLower(last), strings.ToUpper(last)} {
		end := 0
		for part := range strings.SplitAfterSeq(text, ending) {
			end += len(part)
			if end >= len(hint) && strings.EqualFold(text[end-len(hint):end], hint) {
				return true
			}
		}
	}
	return false
}

// Text returns a pool as compact JSON in valid UTF-8, or "" for nil. The values
// of its environment are replaced, since Edge-LB delivers key files that way,
// and so is whatever looks like a key, a token or a password elsewhere.
func Text(pool *edgelbclient.Pool) (string, error) {
	if pool == nil {
		return "", nil
	}
	clean := *pool
	if len(pool.EnvironmentVariables) > 0 {
		clean.EnvironmentVariables = make(map[string]string, len(pool.EnvironmentVariables))
	}
	for name, value := range pool.EnvironmentVariables {
		if name != model.CreatedForVariable {
			value = replacement(value)
		}
		clean.EnvironmentVariables[name] = value
	}
	data, err := clean.MarshalJSON()
	if err != nil {
		return "", fmt.Errorf("encode pool %q: %w", pool.Name, err)
	}
	// A pool that is as it was read shares its text.
	text := pool.Source()
	if string(data) != text {
		text = string(data)
	}
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	return replaceCredentials(text), nil
}

// replaceCredentials puts markers into JSON text.
func replaceCredentials(text string) string {
	for _, p := range patterns {
		if p.contains(text, p.hint) {
			text = p.re.ReplaceAllStringFunc(text, func(match string) string {
				at := p.re.FindStringSubmatchIndex(match)
				return match[:at[2]] + replacement(match[at[2]:at[3]])
			})
		}
	}
	return text
}

// Pool is Text, decoded again.
func Pool(pool *edgelbclient.Pool) (*edgelbclient.Pool, error) {
	text, err := Text(pool)
	if err != nil {
		return nil, err
	}
	return Parse(text)
}

// Revision identifies a pool, which Text has turned into text, by what the log
// has of it: a digest of the pool itself would let a password be guessed.
func Revision(pool *edgelbclient.Pool, text string) string {
	if pool.IsV1() {
		digest := sha256.Sum256([]byte(text)) // Digest leaves out what only V1 has
		return hex.EncodeToString(digest[:6])
	}
	if strings.Contains(text, Marker) {
		pool, _ = Parse(text) // Text made it
	}
	return revisionOf(pool)
}

func revisionOf(clean *edgelbclient.Pool) string {
	if clean == nil {
		return ""
	}
	digest := clean.Digest()
	return hex.EncodeToString(digest[:6])
}

// Parse decodes what Text returned, for comparing or showing. Code that goes
// on to plan uses [Read].
func Parse(text string) (*edgelbclient.Pool, error) {
	if text == "" {
		return nil, nil
	}
	return edgelbclient.ParsePool(text)
}

// replacement returns the marker for a value. It has enough of a digest to show that a value changed, and too
// little to guess a password by.
func replacement(value string) string {
	if strings.HasPrefix(value, Marker) {
		return value
	}
	sum := sha256.Sum256([]byte(value))
	return fmt.Sprintf("%s%x)", Marker, sum[:2])
}
