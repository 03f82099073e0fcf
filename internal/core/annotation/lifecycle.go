package annotation

import (
	"regexp"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/internal/core/model"
)

func (p *parser) reclaimPolicy() {
	text := p.obj.Annotations[ReclaimPolicyKey]
	switch keyword(text) {
	case "", "delete":
	case "retain":
		p.cfg.Retain = true
	default:
		// Entries that are retained by mistake can still be deleted later.
		p.cfg.Retain = true
		p.report.fail("%s: %s is not known; write retain or delete", ReclaimPolicyKey, quote(text))
	}
}

const maxImports = 100

var (
	importKinds = []string{"frontend", "backend"}
	importEntry = regexp.MustCompile(`^(?i:(` + strings.Join(importKinds, "|") + `)s?)\s*[/:=]\s*([A-Za-z0-9:_.-]{1,300})$`)
)

func (p *parser) imports() {
	entries := listItems(p.obj.Annotations[ImportKey])
	if len(entries) > maxImports {
		p.report.fail("%s has %d entries, and the limit is %d; import them in several steps", ImportKey, len(entries), maxImports)
		return
	}
	for _, entry := range entries {
		parts := importEntry.FindStringSubmatch(entry)
		switch {
		case parts == nil:
			p.report.fail("%s: %s is not understood; write frontend/NAME or backend/NAME, with commas between several", ImportKey, quote(entry))
		case model.LooksOwned(parts[2]):
			p.report.fail("%s: %s has the name of another Kubernetes object's entry, and only hand-made ones can be imported; remove it",
				ImportKey, quote(entry))
		case strings.EqualFold(parts[1], "frontend"):
			p.cfg.Import.Frontends = append(p.cfg.Import.Frontends, parts[2])
		default:
			p.cfg.Import.Backends = append(p.cfg.Import.Backends, parts[2])
		}
	}
}

// listItems splits a list at commas and lines, and drops empty items.
func listItems(text string) []string {
	items := strings.FieldsFunc(trim(text), func(r rune) bool { return r == ',' || r == '\n' || r == '\r' })
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}
