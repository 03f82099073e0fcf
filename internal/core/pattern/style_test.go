package pattern

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
)

func untyped(path string) events.Path {
	return events.Path{Path: path, Type: events.ImplementationSpecific}
}

func TestStyleSaysWhichPathsArePrefixes(t *testing.T) {
	const regexp = ""
	for _, tt := range []struct {
		style        Style
		path, prefix string
	}{
		{Common, "/", "/"},
		{Common, "/docs", "/docs"},
		{Common, "/files/*", "/files/"},
		{Common, "/*", "/"},
		{Common, "/v1.2/c++", "/v1.2/c++"},
		{Common, "/$metadata", "/$metadata"},
		{Common, "/wiki/Go_(game)", "/wiki/Go_(game)"},
		{Common, "/api/.*", regexp},
		{Common, "/api/.+", regexp},
		{Common, "/api(/|$)(.*)", regexp},
		{Common, "/v[0-9]/*", regexp},
		{Common, "/a{2}", regexp},
		{Common, "/exact$", regexp},
		{Common, "/(api)", regexp},
		{Dklb, "/", "/"},
		{Dklb, "/docs", regexp},
		{Dklb, "/files/*", regexp},
		{AllPrefixes, "/a|b", "/a|b"},
		{AllPrefixes, "/files/*", "/files/"},
		{AllRegexps, "/", regexp},
		{AllRegexps, "/docs", regexp},
	} {
		want := untyped(tt.path)
		if tt.prefix != regexp {
			want = events.Path{Path: tt.prefix, Type: events.Prefix}
		}
		if got := tt.style.Read(new(events.Ingress), untyped(tt.path)); got != want {
			t.Errorf("style %d reads %q as %+v, want %+v", tt.style, tt.path, got, want)
		}
	}
}

func TestDklbsRootStaysNarrowBesideADefaultBackend(t *testing.T) {
	ing := &events.Ingress{Default: &events.Backend{Service: "rest"}}
	if got := Dklb.Read(ing, untyped("/")); got != untyped("/") {
		t.Errorf("it is read as %+v", got)
	}
}

func TestNoStyleChangesAStatedType(t *testing.T) {
	for _, style := range []Style{Common, Dklb, AllPrefixes, AllRegexps} {
		for _, path := range []events.Path{{Path: "/a/*", Type: events.Exact}, {Path: "/a/*", Type: events.Prefix}} {
			if got := style.Read(new(events.Ingress), path); got != path {
				t.Errorf("style %d reads %+v as %+v", style, path, got)
			}
		}
	}
}

func TestDoubtIsForPathsThatProbablyMiss(t *testing.T) {
	for _, tt := range []struct {
		style Style
		path  events.Path
		want  string
	}{
		{Dklb, untyped("/api"), `"/api(/.*)?"`},
		{Dklb, untyped("/api/"), `"/api/.*"`},
		{Dklb, untyped("/api/*"), `"/api/.*"`},
		{Dklb, untyped("/*"), `"/.*"`},
		{Common, untyped("/api*"), `"/api.*"`},
		{Common, untyped("/v[0-9]+"), "nothing below it"},
		{Common, untyped("/find?q=1"), "before its query"},
		{Common, untyped("/users/{id}"), "no variable segments"},
		{Common, events.Path{Path: "/api/*", Type: events.Prefix}, `"/api/"`},
		{Common, events.Path{Path: "/api(/|$)(.*)", Type: events.Prefix}, "needs pathType ImplementationSpecific"},
		{AllPrefixes, untyped("/api/.*"), "must not say prefix"},

		{Common, untyped("/api"), ""},
		{Common, untyped("/api/*"), ""},
		{Common, untyped("/api(/|$)(.*)"), ""},
		{Common, events.Path{Path: "/api", Type: events.Exact}, ""},
		{Dklb, untyped(""), ""},
		{Dklb, untyped("/"), ""},
		{Dklb, untyped("/api/.*"), ""},
		{Dklb, untyped("/api(/.*)?"), ""},
		{Dklb, untyped("/api$"), ""},
		{Dklb, untyped("/robots.txt"), ""},
		{Dklb, untyped(ChallengePrefix + "Zm9v_YmFy-1"), ""},
		{AllRegexps, untyped("/api"), ""},
	} {
		got := tt.style.Doubt(new(events.Ingress), tt.path)
		if !strings.Contains(got, tt.want) || tt.want == "" && got != "" {
			t.Errorf("style %d, path %+v: got %q, want %q", tt.style, tt.path, got, tt.want)
		}
	}
}

func TestNearMissSaysWhy(t *testing.T) {
	for _, tt := range []struct {
		style         Style
		path          events.Path
		request, want string
	}{
		{Dklb, untyped("/api"), "/api/v1", "nothing below it"},
		{Dklb, untyped("/api/.*"), "/api", "the whole path"},
		{Common, untyped("/docs"), "/docsify", "whole segments"},
		{Common, untyped("/docs"), "/Docs/a", "case-sensitive"},
		{Common, events.Path{Path: "/a", Type: events.Exact}, "/a/", "nothing but itself"},
		{Common, untyped("/docs"), "/blog", ""},
		{Common, untyped(`/.*\.js`), "/blog", ""},
	} {
		got := tt.style.NearMiss(new(events.Ingress), tt.path, tt.request)
		if !strings.Contains(got, tt.want) || tt.want == "" && got != "" {
			t.Errorf("%+v for %s: got %q, want %q", tt.path, tt.request, got, tt.want)
		}
	}
}
