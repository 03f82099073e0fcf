package annotation

import (
	"errors"
	"fmt"
	"testing"

	"github.com/edgesync/edgesync/internal/core/feature"
)

func TestAnAliasThatFailsRefusesTheObject(t *testing.T) {
	p := parser{obj: ingress(""), report: new(report)}
	alias := feature.Alias{Read: func(feature.Foreign, *feature.Settings) error { return errors.New("is too low") }}
	p.readAlias(alias, entry{key: "a.test/limit", value: "0"})
	if got, want := fmt.Sprint(p.report.err()), `"a.test/limit": "0" is too low`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
