package web

import (
	"cmp"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// past says which moment a view is of, unless that is the present.
type past struct {
	Seq  events.Seq
	Time time.Time
	// Now leads to the same view of the present, and Since to what has changed.
	Now, Since string
}

// pastOf returns nil unless the request names a moment.
func pastOf(r *request, m *moment.Moment, asked time.Time) *past {
	if r.Get("at") == "" {
		return nil
	}
	return &past{
		Seq: m.Seq, Time: instant(m, asked),
		Now: r.link(r.path, "at", "", "page", ""), Since: address("changes", "pool", r.Get("pool"), "from", r.Get("at")),
	}
}

// momentFuncs returns the template functions that depend on a view's moment, which
// is "" for the present. {{fixed LINK}} leads to that moment, and
// {{tense "is" "was"}} picks a verb.
func momentFuncs(at string) template.FuncMap {
	return template.FuncMap{
		"fixed": func(link string) string {
			switch {
			case at == "":
				return link
			case strings.Contains(link, "?"):
				return link + "&at=" + url.QueryEscape(at)
			}
			return link + "?at=" + url.QueryEscape(at)
		},
		"tense": func(present, past string) string {
			if at == "" {
				return present
			}
			return past
		},
		"address": address,
	}
}

// fixedTime writes an instant so that it means the same whenever it is read.
func fixedTime(t time.Time) string { return t.Local().Format("2006-01-02T15:04:05.000Z07:00") }

// fixMoments redirects a request for a moment such as "10s ago", or from the strip's
// sliders, to an address that means the same whenever it is opened.
func (p *page) fixMoments(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		values := r.URL.Query()
		asked := values.Encode()
		readSliders(values, r.URL.Path == "/changes")
		for _, name := range []string{"at", "from", "to"} {
			if name != "from" && strings.EqualFold(strings.TrimSpace(values.Get(name)), "now") {
				values.Del(name)
			}
			if !moment.IsRelative(values.Get(name)) {
				continue
			}
			// The view reports a moment that cannot be used.
			_ = p.viewer.work(r, func(*request) error {
				point, err := moment.Resolve(p.viewer.log, values.Get(name), time.Now())
				if err == nil {
					values.Set(name, fixedMoment(point))
				}
				return err
			})
		}
		if values.Encode() == asked {
			routes.ServeHTTP(w, r)
			return
		}
		// http.Redirect would make the address absolute, and so drop a proxy's prefix.
		w.Header().Set("Location", "?"+values.Encode())
		w.WriteHeader(http.StatusSeeOther)
	})
}

func fixedMoment(p moment.Point) string {
	if p.Time.IsZero() {
		return sequence(p.Seq)
	}
	return fixedTime(p.Time.Add(time.Millisecond - time.Nanosecond))
}

// readSliders replaces the sliders' values, which are milliseconds since 1970, by a
// span or by the moment of the second slider.
func readSliders(values url.Values, isSpan bool) {
	from, errFrom := strconv.ParseFloat(values.Get("slider-from"), 64)
	to, errTo := strconv.ParseFloat(values.Get("slider-to"), 64)
	if errFrom != nil || errTo != nil {
		return
	}
	values.Del("slider-from")
	values.Del("slider-to")
	if !isSpan {
		values.Set("at", fixedTime(time.UnixMilli(int64(to))))
		return
	}
	values.Set("from", fixedTime(time.UnixMilli(int64(min(from, to)))))
	values.Set("to", fixedTime(time.UnixMilli(int64(max(from, to)))))
}

// fixedAt returns the request's moment or, for the present, the event that it has now.
func (r *request) fixedAt(m *moment.Moment) string { return cmp.Or(r.Get("at"), sequence(m.Seq)) }

// warn adds the warnings that the view does not have yet.
func (v *view) warn(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(v.Warnings, warning) {
			v.Warnings = append(v.Warnings, warning)
		}
	}
}
