package dcos

import (
	"net/http"
	"time"
)

// InMemory returns a Server that opens no socket, and so can run under a fake
// clock, and its handler. It takes one token, has no Edge-LB behind it, and is
// not to be closed.
func InMemory(token string) (*Server, http.Handler) {
	s := &Server{
		forbidden: map[Area]bool{},
		tokens:    map[string]time.Time{token: time.Now().Add(defaultTokenLife)},
		secrets:   map[string]secret{},
	}
	return s, http.HandlerFunc(s.route)
}
