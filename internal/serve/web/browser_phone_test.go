package web

import (
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/browser"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

const longName = "checkout-service-for-the-european-storefront-canary-frontend"

// These list what is wrong with a layout.
const (
	sideways = `[...document.querySelectorAll("html, .card")].filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.tagName + "." + e.className)`
	tooSmall = `[...document.querySelectorAll("button, .button, input, header a, .pools a")]
		.filter((e) => e.checkVisibility() && Math.min(e.offsetWidth, e.offsetHeight) < 44).map((e) => e.outerHTML)`
	// A hash is no word, and a record is shown as it is.
	brokenWords = `(() => {
		const broken = [];
		const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
		while (texts.nextNode()) {
			if (texts.currentNode.parentElement.closest("pre")) continue;
			for (const word of texts.currentNode.data.matchAll(/\b[a-z]{2,20}\b/gi)) {
				const range = new Range();
				range.setStart(texts.currentNode, word.index);
				range.setEnd(texts.currentNode, word.index + word[0].length);
				if (new Set([...range.getClientRects()].map((r) => r.top)).size > 1) broken.push(word[0]);
			}
		}
		return broken;
	})()`
)

func checkFit(t *testing.T, tab *browser.Tab, view string) {
	t.Helper()
	for fault, list := range map[string]string{"scrolls sideways": sideways, "has small controls": tooSmall, "breaks words": brokenWords} {
		if found := tab.Eval(list); found != "" {
			t.Errorf("%q %s: %s", view, fault, found)
		}
	}
}

func testPhone(t *testing.T, tab *browser.Tab) {
	s := troubled(t, "the instances refuse it")
	s.Apply(scene.Ingress("payments/"+longName, "checkout.storefront.europe.example.com /basket/confirmation missing"))
	changed := s.Apply(scene.Ingress("other", "other.example / a").Config("name: second"))
	s.Sync()
	base := s.serve()
	tab.Resize(390, 700)
	for _, view := range []string{
		"", "problems", "search?q=e", "objects/ingress/payments/" + longName, "objects/ingress/ns/other", "log", "event?seq=" + sequence(changed), "objects/ingress/payments/x" + longName,
	} {
		tab.Open(base + view)
		checkFit(t, tab, view)
	}
	tab.Open(base + "log")
	tab.Press("f")
	tab.Type("second")
	tab.Follow("main button", "Filter")
	tab.Wait(inSight("#events tr"))

	tab.Resize(1280, 800)
	tab.Open(base + "log")
	tab.Wait(shows(".subject", longName) + ` && document.querySelector(".details").offsetWidth > 400 && ` + sideways + ".length === 0")
}
