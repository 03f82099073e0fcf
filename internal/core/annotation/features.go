package annotation

import (
	"errors"
	"slices"

	"github.com/edgesync/edgesync/internal/core/feature"
)

// featureKeys returns our annotations for the features.
func featureKeys() (keys []string) {
	for _, f := range feature.All {
		if f.Key != "" {
			keys = append(keys, f.Key)
		}
	}
	return keys
}

// features reads those annotations.
func (p *parser) features() {
	for _, f := range feature.All {
		text := trim(p.obj.Annotations[f.Key])
		switch {
		case f.Key == "" || text == "":
		case f.ServiceAdvice != "" && p.obj.Service != nil:
			p.report.fail("%s belongs on an Ingress, since a Service's bytes are passed on as they are; %s", f.Key, f.ServiceAdvice)
		case text == withheld, feature.HoldsCredential(f.Key, text):
			p.report.fail("%s seems to hold a credential, which anyone who reaches the pool's statistics port could read; remove that line", f.Key)
		case f.Fields != nil:
			p.featureFields(f)
		default:
			if err := f.Parse(text, &p.cfg.Traffic); err != nil {
				p.report.fail("%s: %s %v", f.Key, quote(text), err)
			}
		}
	}
	p.ownTraffic = p.cfg.Traffic
}

func (p *parser) featureFields(f feature.Feature) {
	top := level{place: "at the top", hints: f.Hints}
	for _, field := range f.Fields {
		top.keys = append(top.keys, field.Name)
	}
	doc := document{name: f.Key, report: p.report}
	m, _ := doc.open(p.obj.Annotations[f.Key]).mapping(top)
	for _, field := range f.Fields {
		v := m.get(field.Name)
		text, stated := v.text()
		if !stated {
			continue
		}
		if err := field.Parse(text, &p.cfg.Traffic); err != nil {
			v.fail("%s %v", quote(text), err)
		} else if field.ServiceWarning != "" && p.obj.Service != nil {
			v.warn("%s", field.ServiceWarning)
		}
	}
}

// aliasRows returns the rows for other controllers' keys that a feature honours.
func aliasRows() (rows []row) {
	for _, f := range feature.All {
		read := (*parser).readAlias
		if f.OptIn {
			read = (*parser).readOptIn
		}
		add := func(alias feature.Alias, idle []string) {
			rows = append(rows, row{
				treatment: honoured, names: words(alias.Names), idle: idle,
				read: func(p *parser, e entry) { read(p, alias, e) },
				ours: f.Key, merges: f.Fields != nil, serviceAdvice: f.ServiceAdvice,
			})
		}
		for _, alias := range f.Aliases {
			add(alias, switchedOff)
		}
		for _, alias := range f.Qualifiers {
			add(alias, noValue)
		}
	}
	return rows
}

// similarRows returns the rows for the keys in whose place a feature is
// recommended.
func similarRows() (rows []row) {
	for _, f := range feature.All {
		rows = append(rows, row{treatment: warned, names: words(f.Similar), ours: f.Key, serviceAdvice: f.ServiceAdvice})
	}
	return rows
}

func (p *parser) readAlias(alias feature.Alias, e entry) {
	in := feature.Foreign{
		Key: e.key, Value: e.value, Word: e.word(), Quoted: quote(e.value),
		On:        slices.Contains(switchedOn, e.word()),
		OnIngress: p.obj.Ingress != nil,
		OnBackend: p.ingress != nil,
		Own:       p.ownTraffic,
		Other: func(key string) string {
			if p.ignores(key) {
				return ""
			}
			return trim(p.obj.Annotations[key])
		},
	}
	err := alias.Read(in, &p.cfg.Traffic)
	if skip, isSkip := errors.AsType[feature.Skip](err); isSkip {
		p.skip(e, skip.Advice)
	} else if err != nil {
		p.report.fail("%s: %s %v", quoteKey(e.key), in.Quoted, err)
	}
}
