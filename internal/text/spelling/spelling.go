// Package spelling finds the word that someone meant to write.
package spelling

import "strings"

// maxWord bounds the work that a long word makes.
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

// Distance is the Levenshtein distance in bytes.
func Distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// OneSlip reports whether two words differ by one letter, or by a swap of two
// that are next to each other.
func OneSlip(a, b string) bool {
	for i := 0; len(a) == len(b) && i+1 < len(a); i++ {
		if a[i] != b[i] && a[i] == b[i+1] && a[i+1] == b[i] {
			return a[:i] == b[:i] && a[i+2:] == b[i+2:]
		}
	}
	return Distance(a, b) == 1
}
