package preview

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestPoolWithARedactedValueCanBeRolledBack(t *testing.T) {
	d := diary.New(t, t.TempDir())
	d.Apply(scene.NodePort("a", 30001), scene.NodePort("b", 30002))
	d.Apply(scene.Ingress("shop", "shop.example / a").Annotate("edgesync.dcos.io/health-check-path", "/health?token=s3cret"))
	d.Apply(scene.Ingress("blog", "blog.example / a"))
	good, want := d.Sync(), d.Pool("web")
	d.Apply(scene.Ingress("blog", "blog.example / b"))
	d.Sync()

	p, err := Propose(d.Reader, "root", "")
	if err != nil {
		t.Fatal(err)
	}
	if err := p.Rollback("web", events.Ref{}, fmt.Sprint("seq:", good)); err != nil {
		t.Fatal(err)
	}
	if entries := p.Decisions[0].Pin.Entries; strings.Contains(entries, "s3cret") {
		t.Errorf("the pin, which replicas share, has the token: %s", entries)
	}
	effects, err := p.Preview(nil)
	if err != nil {
		t.Fatal(err)
	}
	if shown := fmt.Sprint(effects); !strings.Contains(shown, "blog") || strings.Contains(shown, "c:ns:shop:a:80") {
		t.Errorf("the preview is %s, want only blog's change", shown)
	}

	d.Decide(p.Decisions[0])
	d.Sync()
	if got := d.Pool("web"); !got.Equal(want) {
		t.Errorf("the pool is %+v, want %+v", got, want)
	}
}

func TestGuarantee11RollbackThatWouldTakeAnothersHostIsRefused(t *testing.T) {
	d := diary.New(t, t.TempDir())
	mine := scene.Ingress("shop", "h.example / a")
	d.Apply(scene.NodePort("a", 30001), scene.NodePort("other/a", 30002), mine)
	then := d.Sync()
	d.Apply(scene.Ingress("shop", "new.example / a"))
	d.Sync()
	d.Apply(scene.Ingress("other/heir", "h.example /x a"))
	d.Sync()

	for _, only := range []events.Ref{{}, mine.Ref} {
		p, err := Propose(d.Reader, "root", "")
		if err == nil {
			err = p.Rollback("web", only, fmt.Sprint("seq:", then))
		}
		if err != nil {
			t.Fatal(err)
		}
		if _, err := p.Preview(nil); err == nil || !strings.Contains(err.Error(), "serves now") {
			t.Errorf("the rollback of %q gives %v, want a refusal", only, err)
		}
	}
}

func TestResumeFindsAnObjectsPinAndShowsThePoolThatItMovesTo(t *testing.T) {
	d := diary.New(t, t.TempDir())
	shop := scene.Ingress("shop", "shop.example / a")
	d.Apply(scene.NodePort("a", 30001), shop)
	then := d.Sync()
	propose := func() *Proposal {
		p, err := Propose(d.Reader, "root", "")
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	p := propose()
	if err := p.Rollback("web", shop.Ref, fmt.Sprint("seq:", then)); err != nil {
		t.Fatal(err)
	}
	d.Decide(p.Decisions[0])
	d.Apply(shop.Config("name: other"))
	d.Sync()

	if err := propose().Resume("other", shop.Ref); err == nil || !strings.Contains(err.Error(), "edgesync resume web --object") {
		t.Errorf("a resume in the other pool gives %v", err)
	}
	p = propose()
	if err := p.Resume("web", shop.Ref); err != nil {
		t.Fatal(err)
	}
	effects, err := p.Preview(nil)
	if err != nil || len(effects) != 2 || effects[0].Pool != "other" || effects[0].Action == "" {
		t.Errorf("the preview is %+v, %v; want the new pool in it", effects, err)
	}
}
