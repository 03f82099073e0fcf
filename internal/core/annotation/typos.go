package annotation

import (
	"maps"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/internal/text/spelling"
)

// isOwn reports whether a key is under Prefix, or is a typo for one of ours.
func isOwn(key string) bool {
	return hasPrefix(key) || isTypo(key)
}

// hasPrefix ignores letter case, as the API server does when it validates a key.
func hasPrefix(key string) bool {
	return len(key) >= len(Prefix) && strings.EqualFold(key[:len(Prefix)], Prefix)
}

// isTypo reports whether a key outside Prefix was likely meant as one of ours.
func isTypo(key string) bool {
	if key == ConfigKey || key == PausedKey || key == ClassKey {
		return false
	}
	domain, name := splitKey(strings.ToLower(key))
	ownDomain, _ := splitKey(Prefix)
	switch {
	case isNear(name, "dklb-config"), isNear(name, "dklb-paused"):
		return true
	case isNear(domain, ownDomain), slices.Contains(words("edgesync edgesync.io edgesync.com edgesync.dcos edgesync.dcos.com"), domain):
		return true
	case strings.Contains(domain, "edgesync"), strings.HasSuffix(domain, "dcos.io"):
		isOurName := func(own string) bool { return isNear(name, own[len(Prefix):]) }
		return slices.ContainsFunc(ownKeys, isOurName) || slices.Contains(words("config paused edgelb-config"), name)
	}
	return resembles(key, PerPodPortsKey) || resembles(key, ExposeKey)
}

// isNear allows two edits, or one in a short word.
func isNear(word, known string) bool {
	const shortWord = 6
	edits := 2
	if len(known) <= shortWord {
		edits = 1
	}
	return max(len(word)-len(known), len(known)-len(word)) <= edits && spelling.Distance(word, known) <= edits
}

// resembles reports whether a key is the known one, or likely a typo for it.
// Outside Prefix it has to be very near, since other tools use the same words.
func resembles(key, known string) bool {
	const maxEdits = 3
	name := known[len(Prefix):]
	if hasPrefix(key) {
		_, likely := spelling.Nearest(key[len(Prefix):], []string{name})
		return likely
	}
	domain, rest := splitKey(key)
	relatedDomain := domain == "kubernetes.dcos.io" || strings.Contains(domain, "edgesync")
	if relatedDomain && rest == name {
		return true
	}
	nearInLength := max(len(key)-len(known), len(known)-len(key)) <= maxEdits
	return domain != "kubernetes.io" && nearInLength && spelling.Distance(strings.ToLower(key), known) <= maxEdits
}

// nearestKey returns the key of ours that an unknown one comes closest to.
func nearestKey(key string) string {
	_, name := splitKey(strings.ToLower(key))
	switch {
	case strings.HasSuffix(name, "config"), isNear(name, "dklb-config"):
		return ConfigKey
	case strings.Contains(name, "pause"), isNear(name, "dklb-paused"):
		return PausedKey
	case strings.Contains(name, "range"):
		return SourceRangesKey
	}
	known, _ := spelling.Nearest(Prefix+name, ownKeys)
	return known
}

// unknownAnnotations refuses what a later release may give a meaning: to
// publish an object without an access rule that it asks for would expose it.
func (p *parser) unknownAnnotations() {
	for _, key := range slices.Sorted(maps.Keys(p.obj.Annotations)) {
		if !isOwn(key) || slices.Contains(ownKeys, key) {
			continue
		}
		known := nearestKey(key)
		if known == ConfigKey && !hasPrefix(key) && p.hasConfig() {
			// dklb's webhook wrote the right key beside it, and that is what is served.
			p.report.warn("%s is not read, and %s is; move what it says there, and remove it", quote(key), ConfigKey)
			continue
		}
		p.cfg.Restricted = p.cfg.Restricted || known == SourceRangesKey
		p.report.fail("unknown annotation %s (the nearest known one is %q); correct or remove it, or upgrade edgesync", quote(key), known)
	}
}

func (p *parser) hasConfig() bool { return trim(p.obj.Annotations[ConfigKey]) != "" }
