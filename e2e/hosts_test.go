package e2e

import (
	"strings"
	"testing"
)

func TestGuarantee11NoNamespaceTakesAnothersTraffic(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	shopApp, blogApp := service{namespace: "shop", name: "app"}, service{namespace: "blog", name: "app"}
	secretIn := func(namespace string, hosts ...string) tlsSecret {
		s := newSecret(t, "tls", hosts...)
		s.namespace = namespace
		return s
	}
	blogWith := func(name string, routes ...route) ingress {
		return ingress{namespace: "blog", name: name, pool: "web", routes: routes}
	}
	shopPair, blogPair := secretIn("shop", "shop.test"), secretIn("blog", "blog.test")

	// The blog is older, and its certificate comes first.
	blog := secured(blogWith("site", route{host: "blog.test", to: "app"}), blogPair)
	e.apply(blogApp, blogPair, blog)
	e.run()
	e.waitCertificate("web", "blog.test", blogPair, blogApp)
	shop := secured(ingress{namespace: "shop", name: "site", pool: "web", routes: []route{
		{host: "shop.test", to: "app"}, {host: "api.test", path: "/v1", to: "app"}, {host: "*.shop.test", to: "app"},
	}}, shopPair)
	e.apply(shopApp, shopPair, shop)
	e.waitCertificate("web", "shop.test", shopPair, shopApp)

	thief := blogWith("thief", route{host: "shop.test", path: "/pay", to: "app"}, route{host: "pay.shop.test", to: "app"}, route{host: "*.test", to: "app"})
	if out := e.previewed(1, "-f", e.proposal(thief)); !strings.Contains(out.Stdout, "HostConflict") {
		t.Errorf("plan says %+v", out)
	}
	catchAll := blogWith("rest", route{path: "/v2", to: "app"})
	catchAll.defaultBackend = "app"
	e.apply(secretIn("blog", "blog.test", "shop.test"), thief, catchAll)
	e.waitAnswer("web", "http://nobody.example/", blogApp.label())
	e.waitTold(thief.ref(), "HostConflict", `"shop.test"`)
	e.waitTold(blog.ref(), "HostConflict", "certificate")
	e.waitTold(shop.ref(), "ClaimRefused", "Ingress/blog/thief")
	e.output("status", "--wait", "--object", shop.ref().String())

	e.checkAnswer("web", "http://shop.test/pay", shopApp.label())
	e.checkAnswer("web", "http://pay.shop.test/", shopApp.label())
	e.checkAnswer("web", "http://api.test/", "503")
	e.checkAnswer("web", "http://api.test/v2", "503")
	e.checkAnswer("web", "http://nobody.example/v2", blogApp.label())
	e.checkCertificate("web", "shop.test", shopPair, shopApp)
	e.checkCertificate("web", "blog.test", blogPair, blogApp)
	e.waitVerdicts()
	if out := e.command("why", "http://shop.test/pay"); !strings.Contains(out.Stdout, `namespace "shop" has`) {
		t.Errorf("why says %+v", out)
	}
	if out := e.command("status", "--wait", "--timeout", "3s", "--object", thief.ref().String()); out.Code != 1 {
		t.Errorf("status --wait says %+v", out)
	}

	e.apply(blogPair)
	shop.annotations = map[string]string{"edgesync.dcos.io/share-hosts": "blog"}
	e.apply(shop)
	e.waitAnswer("web", "http://shop.test/pay", blogApp.label())
}

func TestAWildcardCertificateLeavesANeighbourItsOwn(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	shopApp, blogApp := service{namespace: "shop", name: "app"}, service{namespace: "blog", name: "app"}
	exact, wildcard := newSecret(t, "tls", "shop.example.test"), newSecret(t, "tls", "*.example.test")
	exact.namespace, wildcard.namespace = "shop", "blog"
	siteOf := func(pair tlsSecret) ingress {
		routes := []route{{host: pair.namespace + ".example.test", to: "app"}}
		return secured(ingress{namespace: pair.namespace, name: "site", pool: "web", routes: routes}, pair)
	}
	e.apply(shopApp, exact, siteOf(exact))
	e.apply(blogApp, wildcard, siteOf(wildcard))
	e.run()
	e.waitCertificate("web", "blog.example.test", wildcard, blogApp)
	e.checkCertificate("web", "shop.example.test", exact, shopApp)
}
