package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestPathsThatBacktrackNeverReachHAProxy(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web := service{name: "web"}
	paths := func(name, format string) ingress {
		i := ingress{name: name, pool: "edge"}
		for n := range 200 {
			i.routes = append(i.routes, regexRoute("shop.test", fmt.Sprintf(format, n), "web"))
		}
		return i
	}
	slow := paths("slow", "/([a-z0-9]+-?)+/p%d/details")
	e.apply(web, site("shop", "edge", web), slow, paths("rewritten", "/[a-z0-9]+(-[a-z0-9]+)*/p%d/details"))
	e.run()
	e.waitAnswer("edge", "http://shop.test/", web.label())
	e.checkAnswer("edge", "http://shop.test/"+strings.Repeat("a", 60)+"/p/details", web.label())
	if !t.Failed() {
		e.waitTold(slow.ref(), "TranslationError", "backtrack")
	}
}
