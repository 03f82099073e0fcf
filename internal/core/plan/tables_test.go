package plan_test

import (
	"fmt"
	"testing"

	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestTablesTakeABoundedShareOfMemory(t *testing.T) {
	limited := func(from, to int) (all []scene.Object) {
		for i := from; i < to; i++ {
			o := scene.Ingress(fmt.Sprint("site", i), fmt.Sprintf("h%d.test / a", i))
			all = append(all, o.Annotate(annotation.PathsKey, "prefix").Annotate(nginxKey+"limit-rps", "5"))
		}
		return all
	}
	s := newStage(t)
	s.sync(limited(0, 1)...)
	first := s.Backend("c:ns:site0:a:80")
	s.sync(limited(1, 300)...)
	if !first.Equal(s.Backend(first.Name)) {
		t.Errorf("others' limits changed the first Ingress's backend")
	}
	var tables, clients int
	for _, b := range s.Pool("web").HAProxy.Backends {
		if table, found := feature.ReadTable(b.MiscStrs); found {
			tables++
			clients += table.Size
		}
	}
	if megabytes := clients * 256 >> 20; tables != 300 || megabytes > 992/7 {
		t.Errorf("%d tables may take %d MB", tables, megabytes)
	}
}
