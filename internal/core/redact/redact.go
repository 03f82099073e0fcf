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

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Marker starts each replacement.
const Marker = "(redacted-"

// word runs to the next space or quote within a JSON string.
const word = `(?:[^\s"\\]|\\[^"nrt])+`

// Each pattern's group is what is replaced. The hint spares a large pool the
// search.
var patterns = []struct {
	hint string
	re   *regexp.Regexp
}{
	{"private key", regexp.MustCompile(`(-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----(?:[^"\\]|\\.)*)`)},
	{"eyj", regexp.MustCompile(`(eyJ[\w-]{8,}\.[\w-]+\.[\w-]*)`)},
	{"bearer", regexp.MustCompile(`(?i)\bbearer\\* +(` + word + `)`)},
	{"basic", regexp.MustCompile(`\bBasic\\* +(` + word + `)`)},
	{"token=", regexp.MustCompile(`(?i)token=(` + word + `)`)},
	{"password ", regexp.MustCompile(`password +(` + word + `)`)},
	{"stats auth ", regexp.MustCompile(`stats auth +(` + word + `)`)},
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

	return replaceCredentials(strings.ToValidUTF8(string(data), "\uFFFD")), nil
}

// replaceCredentials puts markers into JSON text.
func replaceCredentials(text string) string {
	lower := strings.ToLower(text)
	for _, p := range patterns {
		if strings.Contains(lower, p.hint) {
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
