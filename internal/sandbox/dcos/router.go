package dcos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
)

// EdgeLBPath is where Admin Router serves Edge-LB's API.
const EdgeLBPath = "/service/edgelb"

const mediaJSON = "application/json"

// SetEdgeLB sets the URL that Admin Router forwards EdgeLBPath to, whose host
// must be a loopback IP. With "" the service is absent, and gets a 404 in text.
func (s *Server) SetEdgeLB(base string) error {
	var target *url.URL
	if base != "" {
		var err error
		if target, err = url.Parse(base); err != nil {
			return fmt.Errorf("set Edge-LB's URL: %w", err)
		}
		if ip, err := netip.ParseAddr(target.Hostname()); err != nil || !ip.IsLoopback() {
			return fmt.Errorf("set Edge-LB's URL: %q is not on a loopback address", base)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.edgeLB = target
	return nil
}

// route is Admin Router. It is no ServeMux, which would tidy up a client's
// malformed paths instead of exposing them.
func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	path := r.URL.Path
	isSecrets := strings.HasPrefix(path, "/secrets/") && !s.openSource
	switch {
	case path == loginPath:
		s.login(w, r)
	case path == "/ca/dcos-ca.crt" && !s.openSource:
		w.Header().Set("Content-Type", "application/x-x509-ca-cert")
		_, _ = w.Write(s.caPEM)
	case !isSecrets && !strings.HasPrefix(path, "/service/"):
		writePage(w, http.StatusNotFound)
	case !s.loggedIn(r):
		w.Header().Set("WWW-Authenticate", "acsjwt")
		writePage(w, http.StatusUnauthorized)
	case isSecrets:
		s.serveSecrets(w, r)
	default:
		s.forward(w, r)
	}
}

func (s *Server) forward(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	target, forbidden := s.edgeLB, s.forbidden[EdgeLB]
	s.mu.Unlock()
	if forbidden {
		writePage(w, http.StatusForbidden)
		return
	}
	if target == nil || !strings.HasPrefix(r.URL.Path+"/", EdgeLBPath+"/") {
		http.Error(w, "404 Not Found: no such service.", http.StatusNotFound)
		return
	}
	http.StripPrefix(EdgeLBPath, &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: s.upstream,
		ErrorLog:  s.http.ErrorLog,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			writePage(w, http.StatusBadGateway)
		},
	}).ServeHTTP(w, r)
}

// writePage answers as Admin Router itself does, in HTML.
func writePage(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	fmt.Fprintf(w, "<html>\n<head><title>%[1]d %[2]s</title></head>\n<body><h1>%[1]d %[2]s</h1></body>\n</html>\n",
		status, http.StatusText(status))
}

func writeJSON[T string | []string](w http.ResponseWriter, status int, body map[string]T) {
	w.Header().Set("Content-Type", mediaJSON)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// writeError answers as the services behind Admin Router do, in JSON.
func writeError(w http.ResponseWriter, status int, description string) {
	title := http.StatusText(status)
	writeJSON(w, status, map[string]string{"title": title, "description": cmp.Or(description, title)})
}

func mediaType(r *http.Request) string {
	media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return media
}
