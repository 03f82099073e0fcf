package plan_test

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestOldPoolFollowsAnObjectThatMoves(t *testing.T) {
	s := newStage(t)
	db := scene.Balancer("db", 5432, 31001)
	s.sync(scene.Ingress("shop", "h.test /old a"), db)
	relaunches := s.EdgeLB.Relaunches("web")

	shop := scene.Ingress("shop", "h.test /new b").Annotate(annotation.SourceRangesKey, "10.1.0.0/16")
	s.sync(shop.Config("name: next", "memory: 512", "frontends: {http: {port: 8080}}"),
		scene.Balancer("db", 5432, 31002).Config("name: next", "frontends: [{port: 6000, servicePort: 5432}]"))
	s.wantRoutes(80, "h.test/new", "shop:b", "h.test/old", "")
	s.wantRoutes(5432, "", "db:5432")
	if text := s.Text("web"); !strings.Contains(text, "10.1.0.0/16") || !strings.Contains(text, "31002") {
		t.Errorf("the old pool is %s", text)
	}
	if s.EdgeLB.Relaunches("web") != relaunches {
		t.Errorf("the old pool was relaunched")
	}
}

func TestOldPoolIsNotRedirectedToAPortThatItLacks(t *testing.T) {
	s := newStage(t)
	s.sync(scene.Ingress("shop", "h.test / a"))
	moved := scene.Ingress("shop", "h.test / a").Config("name: next", "frontends: {http: {mode: redirect}}")
	moved.Ingress.TLS = []events.TLS{{Secret: "shop"}}
	s.sync(moved)
	s.wantRoutes(80, "h.test/", "shop:a")
	if text := s.Text("web"); strings.Contains(text, "redirect") {
		t.Errorf("the old pool is %s", text)
	}
}
