// Package migrations holds the store's format version and the numbered steps
// from each format to the next.
//
// Package store applies them when it opens a folder, so most programs need only
// [ErrNewer] and [ErrForeign]. [Format] tells the format of a file without
// changing it, and [Apply] brings it to the [Current] one.
//
// # Compatibility
//
// What this package exports keeps working in every later release, and Apply
// takes every format that a release has written. Current grows; there is no step
// back. What the buckets hold is private to package store.
package migrations
