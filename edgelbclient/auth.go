package edgelbclient

import (
	"context"
	"errors"
	"strings"
)

// An Authenticator supplies the credentials of requests. It comes from
// [BearerToken], [NewLogin] or [Latest], is safe for concurrent use, and may be
// shared by a [Client] and [Secrets]. Printing it reveals no token.
type Authenticator interface {
	// authorization returns the value of the Authorization header. Unless
	// mayWait is set, it must not wait to replace one that is still valid.
	authorization(ctx context.Context, mayWait bool) (string, error)
	// refused notes a 401, and reports whether a retry may get another header.
	refused(header string) bool
	// accepted notes any other reply.
	accepted(header string)
}

const hiddenText = "[hidden]"

// hidden keeps a value from fmt and from anything else that uses reflection,
// which reach unexported fields but not what a function has captured.
type hidden[T comparable] func() T

func hide[T comparable](value T) hidden[T] {
	return func() T { return value }
}

// BearerToken returns an Authenticator that always sends token, less any space
// around it, as "Authorization: Bearer". For an empty token it returns nil,
// which sends no credentials.
func BearerToken(token string) Authenticator {
	token = strings.TrimSpace(token)
	if token == "" {
		return nil
	}
	return &bearer{token: hide(token)}
}

type bearer struct {
	token hidden[string]
}

func (b *bearer) authorization(context.Context, bool) (string, error) {
	if !isWord(b.token()) {
		return "", errors.New("the bearer token has a space or a character that no token has")
	}
	return "Bearer " + b.token(), nil
}

func (*bearer) refused(string) bool { return false }
func (*bearer) accepted(string)     {}
func (*bearer) String() string      { return "bearer token" }

// Latest returns an Authenticator for credentials that are replaced while the
// program runs: it stands for whichever one current returns at the time. current
// must be safe for concurrent use, and never return nil.
func Latest(current func() Authenticator) Authenticator { return latest(current) }

type latest func() Authenticator

func (l latest) authorization(ctx context.Context, mayWait bool) (string, error) {
	return l().authorization(ctx, mayWait)
}

func (l latest) refused(header string) bool { return l().refused(header) }
func (l latest) accepted(header string)     { l().accepted(header) }
func (latest) String() string               { return "replaceable credentials" }
