package annotation

import "github.com/edgesync/edgesync/internal/core/feature"

// ClassKey is the older way to give an Ingress its class.
const ClassKey = "kubernetes.io/ingress.class"

// withheld stands in the log for a value that edgesync does not need. Snippets,
// URLs and headers can hold credentials.
const withheld = "(not logged)"

// Use says what edgesync does with an object, and so which annotations count.
type Use place

// The uses.
const (
	// AsOther is for kinds on which only our own keys count.
	AsOther Use = 0
	// AsIngress is for an Ingress.
	AsIngress = Use(onIngress)
	// AsBackend is for a Service that edgesync does not publish.
	AsBackend = Use(onBackend)
	// AsBalancer is for one that it does. An Ingress may send to that too.
	AsBalancer = Use(onBalancer | onBackend)
)

// isRead reports whether a key is one of ours, or a typo for one.
func isRead(key string) bool {
	return key == ClassKey || key == ConfigKey || key == PausedKey || key == OldSourceRangesKey || isOwn(key)
}

// Logged returns what the log keeps of an annotation, or false for nothing.
// Parse gives the same answers for that as for the original.
func Logged(key, value string, use Use) (string, bool) {
	switch {
	case use == AsBackend && (key == SourceRangesKey || key == IgnoreKey):
		return value, true
	case use != AsBackend && feature.HoldsCredential(key, value):
		return withheld, true
	case use != AsBackend && isRead(key):
		return value, true
	case use != AsBackend && use != AsOther && isOldKey(key):
		return value, true
	}
	e, asks := foreignEntry(key, value, place(use))
	switch {
	case !asks:
		return "", false
	case e.row.treatment == honoured:
		return value, true
	}
	return withheld, true
}

// WithValues returns the logged annotations whose values the log has, or nil.
func WithValues(logged map[string]string) (kept map[string]string) {
	for key, value := range logged {
		if value == withheld {
			continue
		}
		if kept == nil {
			kept = map[string]string{}
		}
		kept[key] = value
	}
	return kept
}

// HasOwn reports whether any of the annotations is meant for edgesync or dklb.
func HasOwn(annotations map[string]string) bool {
	for key := range annotations {
		if isRead(key) || isOldKey(key) {
			return true
		}
	}
	return false
}
