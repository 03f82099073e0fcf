// Package spelling finds the word that someone meant to write.
package spelling

import (
	"strings"

	"github.com/hbollon/go-edlib"
)

// maxWord bounds the time that a very long word takes.
const maxWord = 64

// Nearest returns the first of the known words that is fewest edits from word,
// and whether it is so near that word is likely a slip for it.
func Nearest(word string, known []string) (best string, likely bool) {
	word = strings.ToLower(word[:min(len(word), maxWord)])
	least := -1
	for _, k := range known {
		lower := strings.ToLower(k)
		d := Distance(word, lower)
		if len(word) >= 3 && strings.HasPrefix(lower, word) {
			d = min(d, 1)
		}
		if least < 0 || d < least {
			best, least = k, d
		}
	}
	return best, least <= max(2, len(best)/3)
}

// Distance counts the slips between two words. A slip adds, drops or changes a
// letter, or swaps two neighbours.
func Distance(a, b string) int { return edlib.OSADamerauLevenshteinDistance(a, b) }
