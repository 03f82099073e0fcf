package plan

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// line is a miscStrs line of a frontend, without the comment that names its
// owner.
type line struct {
	owner *owner
	text  string
}

func (p *planner) isUnmanagedLine(text string) bool {
	_, _, ofOwner := p.names.LineOwner(text)
	_, ofFrontend := p.names.CutFrontendLine(text)
	return !ofOwner && !ofFrontend
}

// liveLine returns the line of that kind which a frontend of ours has for
// itself, or "".
func (p *planner) liveLine(f *frontend, isKind func(string) bool) string {
	for _, line := range f.MiscStrs {
		if text, ours := p.names.CutFrontendLine(line); ours && f.creator != nil && isKind(text) {
			return text
		}
	}
	return ""
}

// carriesOver reports whether an owner's lines and certificates on a frontend
// stay as they are. An orphan's go with its last route there.
func (f *frontend) carriesOver(o *owner) bool {
	if o.treatment == orphan {
		return f.served[o]
	}
	return o.treatment == kept
}

// writeLines merges our lines into a frontend's miscStrs. Those that stay keep
// their places, and new ones go last.
func (p *planner) writeLines(f *frontend) {
	for _, m := range f.members {
		if share := m.recorded(); share != nil {
			for _, text := range share.lines {
				f.lines = append(f.lines, line{m.owner, text})
			}
		}
	}
	missing := make(map[line]bool, len(f.lines))
	for _, l := range f.lines {
		missing[l] = true
	}
	var next []string
	for _, text := range f.MiscStrs {
		if p.isOwnCanaryLine(text) {
			continue // they are written again once the pool's rules are final
		}
		if ref, body, ours := p.names.LineOwner(text); ours {
			l := line{p.owner(ref), body}
			if !missing[l] && !p.keepsLine(f, l) {
				continue
			}
			delete(missing, l)
		}
		next = append(next, text)
	}
	for _, l := range f.lines {
		if missing[l] {
			delete(missing, l)
			next = append(next, p.names.Line(l.owner.Ref, l.text))
		}
	}
	f.MiscStrs = next
	if f.creator != nil {
		p.writeFrontendLines(f)
	}
}

// writeFrontendLines writes the lines that a frontend of ours has for itself.
func (p *planner) writeFrontendLines(f *frontend) {
	f.MiscStrs = slices.DeleteFunc(f.MiscStrs, func(line string) bool {
		text, ours := p.names.CutFrontendLine(line)
		return ours && text != f.forwarding && !model.IsFrontendGuard(text)
	})
	// The redirects go by the header, so it is corrected first.
	if line := p.names.FrontendLine(f.forwarding); f.forwarding != "" && !slices.Contains(f.MiscStrs, line) {
		f.MiscStrs = slices.Insert(f.MiscStrs, 0, line)
	}
	// A host's own redirect has the right HTTPS port, so this one comes last.
	if f.redirect != "" {
		f.MiscStrs = append(f.MiscStrs, p.names.FrontendLine(f.redirect))
	}
}

// keepsLine reports whether a line stays although nobody has asked for it.
func (p *planner) keepsLine(f *frontend, l line) bool {
	if !f.carriesOver(l.owner) || strings.HasPrefix(l.text, certificateNote) {
		return false
	}
	if l.owner.treatment == kept {
		return true
	}
	// An orphan's line goes once a member has the host that it is for.
	return !slices.ContainsFunc(f.members, func(m member) bool {
		return slices.ContainsFunc(m.Hosts, func(host string) bool { return strings.Contains(l.text, pattern.Host(host)) })
	})
}
