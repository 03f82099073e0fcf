// Package events is the vocabulary of edgesync's log: what can be recorded,
// and how it is encoded.
//
// An [Event] has a [Type], which says which of its other fields are set. Events
// tell of Kubernetes objects ([Object]), of pools as they were read ([Version]),
// of writes before and after they are sent ([Intent], [Outcome]), of operators'
// decisions ([Decision]) and of the daemon itself. A pool's text is a [Document]:
// whole, or a difference from an earlier one, which [Expand] applies.
//
// The JSON form of an Event is both the stored form and the output of
// "edgesync log -o json". [Decode] reads a line of that.
//
// # Compatibility
//
// What this package exports keeps working in every later release. Structs may
// gain fields, so name the fields in a literal, and compare none but [Ref] with ==.
// Event types, JSON fields and enumerated values are only ever added, so skip
// the ones that you do not know. The texts of reasons and messages may change.
package events
