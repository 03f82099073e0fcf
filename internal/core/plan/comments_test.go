package plan_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/annotation"
)

func TestRespacedCommentsAreStillOurs(t *testing.T) {
	comment := regexp.MustCompile(` *# *(\w+:?) `)
	for name, spacing := range map[string]string{"wide": `   #  $1\t `, "tight": "#$1 ", "tab": `\t# $1 `} {
		t.Run(name, func(t *testing.T) {
			s := newTLSStage(t)
			shop := withTLS(splitShop("a: {a: 1, b: 3}"), "x").Annotate(annotation.SourceRangesKey, "10.0.0.0/8").
				Config("name: web", "frontends: {http: {mode: redirect}}")
			const byHand = "option httplog   #mine"
			s.Put(handMade)
			s.Edit(func(p *edgelbclient.Pool) { p.HAProxy.Frontends[0].MiscStrs = []string{byHand} })
			before := s.Text("web")
			s.sync(shop)
			s.Put(comment.ReplaceAllString(s.Text("web"), spacing))

			s.wantNoWrite(s.Sync())
			s.wantNoWrite(s.sync(shop.Paused()))
			s.wantNoWrite(s.sync(shop))
			s.remove(shop)
			if after := s.Text("web"); strings.Contains(after, "edgesync") || !strings.Contains(after, byHand) {
				t.Errorf("the pool is %s, and was %s", after, before)
			}
		})
	}
}
