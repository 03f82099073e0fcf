// Package sync keeps Edge-LB pools in step with a desired state, and records in
// the log everything that it reads and writes.
//
// A [Planner] says what the pools should be, and a [Syncer] does the rest. Each
// pool has a loop of its own, whose cycle is: read the pool, plan, record the
// intent, see that the pool is unchanged, write, read again, record the outcome.
// A failure is retried with a growing pause, and holds up no other pool. Call
// [Syncer.Wake] when the desired state changes. Drift is found by a listing of all
// pools every [Config.Resync].
//
// Edge-LB has no compare-and-set, so every write, a retry too, follows a read of
// its own, with no commit between them. What someone else writes there is lost.
//
// # Compatibility
//
// What this package exports keeps working in later releases, unless the changelog
// says otherwise. Structs may gain fields, so name the fields in a literal, and do
// not compare them with ==. Pauses, the number of concurrent writes and the texts
// of errors and log lines may change.
package sync
