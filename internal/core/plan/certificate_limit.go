package plan

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/internal/core/model"
)

// Edge-LB writes "bind ADDRESS ssl", then "crt FILE" for each certificate, then
// the frontend's bindModifier. HAProxy takes 64 words on a line, and a trailing
// blank opens one more.
const (
	bindWordsLeft       = 64 - 1 - 3
	wordsPerCertificate = 2
)

func (f *frontend) certificateLimit() int {
	return (bindWordsLeft - len(strings.Fields(f.BindModifier()))) / wordsPerCertificate
}

// limitCertificates returns the wanted uses that fit on a frontend's bind line,
// and reports the others.
func (p *planner) limitCertificates(f *frontend, live, wanted []use, renewed map[string]string) []use {
	if len(wanted) == 0 {
		return nil
	}
	limit := f.certificateLimit()
	files := byPrecedence(f, live, wanted, renewed)
	room := limit
	for _, entry := range f.Certificates {
		file, isSecret := strings.CutPrefix(entry, secretsDir)
		ours := isSecret && (slices.Contains(files, file) || p.isDangling(f, file) || p.manages(f, file, live))
		if !ours || p.holdsDefaultPlace(f, entry) {
			room--
		}
	}
	if len(files) <= room {
		return wanted
	}

	fitting := files[:max(room, 0)]
	var fit []use
	for _, u := range wanted {
		if slices.Contains(fitting, u.file) {
			fit = append(fit, u)
			continue
		}
		p.report(u.owner.Ref, model.SecretReflectionError, "Secret %q is not served: port %d of pool %q has the %d certificates that HAProxy can take; "+
			"put several hosts into one certificate, or choose another port or pool", p.secretName(u), f.Port(), p.desired.Name, limit)
	}
	return fit
}

// byPrecedence returns each wanted file once: those that the frontend has, then
// a successor for each that it loses, then the rest, oldest owner first.
func byPrecedence(f *frontend, live, wanted []use, renewed map[string]string) (files []string) {
	unplaced := make(map[string]bool, len(wanted))
	for _, u := range wanted {
		unplaced[u.file] = true
	}
	place := func(file string) bool {
		if !unplaced[file] {
			return false
		}
		unplaced[file] = false
		files = append(files, file)
		return true
	}

	var leaving []string
	for _, entry := range f.Certificates {
		if file := strings.TrimPrefix(entry, secretsDir); !place(file) {
			leaving = append(leaving, file)
		}
	}
	leaving = slices.DeleteFunc(leaving, func(file string) bool { return place(renewed[file]) })
	for _, file := range leaving {
		for _, u := range wanted {
			if slices.Contains(live, use{u.owner, file}) && place(u.file) {
				break
			}
		}
	}
	for _, u := range wanted {
		place(u.file)
	}
	return files
}

// secretName returns the name of the Secret behind a use, or else the file's.
func (p *planner) secretName(u use) string {
	for _, c := range u.owner.Certificates {
		if p.names.IsVersionOf(u.file, c.Secret) {
			return c.Secret.Name
		}
	}
	return u.file
}
