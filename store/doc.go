// Package store keeps edgesync's log in one bbolt file.
//
// The log is a chain of records, each an [events.Event] with a hash that covers
// all before it. One process opens a [Store] and appends to it. Any number of
// others read it through a [Reader], whether or not that process is running.
//
// # Reading
//
// [OpenReader] takes a data folder or a backup file. [Reader.Records] walks the
// log, [Reader.SeqAt] finds a moment in it, [Reader.Live] gives a pool as it was
// then, and [Reader.Verify] checks it all. Compaction removes the start of a log,
// so begin at [Reader.First]. [Reader.Versions], [Reader.Timeline] and
// [Reader.LastReroute] find one pool's records through an index.
//
// To follow another process's log, ask for [Reader.Head] now and then and read
// up to it. [Reader.Holds] tells whether a restore has replaced what you read.
//
// # Writing
//
// [Open] locks a data folder, and [Store.Append] returns once its events are
// durable. [Store.Follow] hands them to the same process, and [Store.Serve] lets
// others read meanwhile. The daemon acts on whatever its log says, so append
// only to a folder of your own.
//
// A [DocumentChain] turns a pool's next text into the [events.Document] to log.
//
// # Derived state
//
// Beside the log, the store caches what was computed from it: snapshots of the
// fold ([Store.PutSnapshots], [Reader.Snapshots]) and each pool's desired state
// ([Store.PutDesired], [Reader.Desired]). The store does not interpret either,
// and the hash chain does not cover them.
//
// # Maintenance
//
// [Reader.Backup] copies a store, even one in use, and [Restore] puts a copy
// back. [Store.Compact] replaces the start of the log by a [Checkpoint];
// [CompactDir] does so from another process. A [Builder] makes a store from an
// [Origin] and records that were kept elsewhere.
//
// # Disk faults
//
// After an append has failed, [Store.Fault] returns the cause until
// [Store.TryWrite] succeeds. [DiskAdvice] tells the operator what to do about it.
//
// # Compatibility
//
// What this package exports keeps working in every later release. Structs may
// gain fields, so name the fields in a literal, and compare none but [Head] with ==.
// Match errors with [errors.Is]; their texts may change. A file that one release
// wrote opens in every later one, but its buckets and the socket's protocol are
// private.
package store
