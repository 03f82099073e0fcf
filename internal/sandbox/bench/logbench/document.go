package logbench

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// document is the pool's text. The plan makes it once; to ask the plan for each
// of a quarter of a million writes would take an hour.
type document struct {
	text []byte
	// rules and backends say where each site's are, by its number.
	rules, backends []stretch
	// older and newer hold the last two versions.
	older, newer []byte
}

type stretch struct{ from, to int }

func newDocument(text string, sites []site) (*document, error) {
	d := &document{text: []byte(text), rules: make([]stretch, len(sites)), backends: make([]stretch, len(sites))}
	for path, found := range map[string][]stretch{"haproxy.frontends.0.linkBackend.map": d.rules, "haproxy.backends": d.backends} {
		gjson.Get(text, path).ForEach(func(_, entry gjson.Result) bool {
			_, rest, _ := strings.Cut(entry.Raw, "storefront-")
			if n, err := strconv.Atoi(rest[:min(len(rest), 5)]); err == nil && n < len(sites) {
				found[n] = stretch{entry.Index, entry.Index + len(entry.Raw)}
			}
			return true
		})
		if n := slices.Index(found, stretch{}); n >= 0 {
			return nil, fmt.Errorf("the plan has nothing for %s in %s", sites[n].name(), path)
		}
	}
	return d, nil
}

// replace changes a stretch by a text of the same length.
func (d *document) replace(in stretch, old, next string) {
	copy(d.text[in.from:in.to], bytes.ReplaceAll(d.text[in.from:in.to], []byte(old), []byte(next)))
}

// version returns the text, less the rule and the backend of any sites that are
// gone. It is good until the next call but one: fresh memory for each would take
// most of the time of making a log.
func (d *document) version(gone ...int) string {
	var cuts []stretch
	for _, site := range gone {
		cuts = append(cuts, d.rules[site], d.backends[site])
	}
	slices.SortFunc(cuts, func(a, b stretch) int { return a.from - b.from })
	text, at := d.older[:0], 0
	for _, cut := range cuts {
		if d.text[cut.to] == ',' {
			cut.to++
		} else {
			cut.from--
		}
		text = append(text, d.text[at:cut.from]...)
		at = cut.to
	}
	text = append(text, d.text[at:]...)
	d.older, d.newer = d.newer, text
	return unsafe.String(unsafe.SliceData(d.newer), len(d.newer))
}
