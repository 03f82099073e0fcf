package feature

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
)

// StickyCookieKey names a cookie that keeps each client on one server.
const StickyCookieKey = "edgesync.dcos.io/sticky-cookie"

var stickyCookie = Feature{
	Key:           StickyCookieKey,
	Parse:         parseCookie,
	ServiceAdvice: "use sessionAffinity: ClientIP",
	Aliases: []Alias{
		{`affinity cookie-based-affinity service.sticky.cookie
			traefik.backend.loadbalancer.sticky traefik.backend.loadbalancer.stickiness`, readAffinity},
		{"cookie-persistence cookie-persistence-no-dynamic router.openshift.io/cookie-name", readNamedCookie},
		{"session-cookie-name service.sticky.cookie.name", checkCookieName},
	},
	Similar:  "*sticky* session-cookie-*",
	Write:    writeCookie,
	Describe: describeCookie,
}

var cookieName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

func parseCookie(name string, s *Settings) error {
	switch strings.ToLower(name) {
	case "true", "false", "yes", "no", "on", "off":
		return errors.New("is not a switch but the cookie's name; write one such as route, or remove the annotation")
	}
	if !cookieName.MatchString(name) {
		return errors.New("cannot name a cookie; use up to 64 letters, digits, _ and -, starting with a letter or digit")
	}
	s.Cookie = name
	return nil
}

// readAffinity reads a switch, beside which another key may name the cookie.
func readAffinity(in Foreign, s *Settings) error {
	asks := in.Word == "cookie" || in.On
	if !asks || !in.OnIngress {
		return Skip{}
	}
	name := "INGRESSCOOKIE" // ingress-nginx's default
	domain, _, _ := strings.Cut(in.Key, "/")
	for _, key := range []string{domain + "/session-cookie-name", in.Key + ".name"} {
		if stated := in.Other(key); cookieName.MatchString(stated) {
			name = stated
		}
	}
	s.Cookie = cmp.Or(s.Cookie, name)
	return nil
}

// checkCookieName only checks the name that readAffinity reads.
func checkCookieName(in Foreign, _ *Settings) error {
	if !cookieName.MatchString(in.Value) {
		return Skip{}
	}
	return nil
}

func readNamedCookie(in Foreign, s *Settings) error {
	if !cookieName.MatchString(in.Value) || !in.OnIngress {
		return Skip{}
	}
	s.Cookie = cmp.Or(s.Cookie, in.Value)
	return nil
}

func writeCookie(s Settings, b *Backend) {
	if s.Cookie == "" {
		return
	}
	// Under one name, the backends of a host would overwrite each other's cookie.
	line := fmt.Sprintf("cookie %s-%s-%s insert indirect nocache httponly", s.Cookie, b.Service, b.Port)
	if b.HTTPSOnly {
		line += " secure"
	}
	if b.CookieKey == "" {
		b.Doc.RewriteHTTP.Sticky = &edgelbclient.Sticky{CustomStr: line}
		return
	}
	// Edge-LB's own cookie is the node's address in base64. HAProxy's is a hash.
	b.Lines = append(b.Lines, line+" dynamic", "dynamic-cookie-key "+b.CookieKey)
}

func describeCookie(b *edgelbclient.Backend, lines []string) []string {
	for _, line := range lines {
		if strings.HasPrefix(line, "cookie ") {
			return []string{"sticky by " + firstTwoWords(line)}
		}
	}
	if b.RewriteHTTP.Sticky == nil {
		return nil
	}
	return []string{"sticky by " + firstTwoWords(b.RewriteHTTP.Sticky.CustomStr)}
}
