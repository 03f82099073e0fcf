// Package edgelbclient speaks the V2 API of DC/OS Edge-LB, and the parts of
// DC/OS that go with it: service account logins and the secret store.
//
// # Writing safely
//
// Edge-LB replaces a whole pool on every write and has no compare-and-set. Read
// a pool immediately before each write, and change the [Pool] that you read,
// which keeps the fields that this package does not know. Edge-LB stores a pool
// before it acts on it, so a write that failed may have taken effect.
//
// A [Client] therefore never repeats a write, and never follows a redirect.
// Its only retry is of a read that got a 401, once, after a fresh login.
//
// # Errors
//
// A reply with an unexpected status gives a [*StatusError], which [errors.Is]
// matches with [ErrNotFound] and the other sentinels. A reply that is cut
// short, too large, a web page, or about another pool is an error too, never an
// empty result. No error holds a token, a key or a secret's value.
//
// # Compatibility
//
// What this package exports keeps working in every later release. Structs may
// gain fields, so name the fields in a literal, and compare documents with their
// Equal methods. The texts of errors may change.
package edgelbclient
