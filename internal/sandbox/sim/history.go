package sim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
)

// line is a line of a history. It is put into words only if the run fails.
type line struct {
	at     time.Duration
	format string
	args   []any
}

func (l line) String() string {
	return fmt.Sprintf("%8.3fs ", l.at.Seconds()) + fmt.Sprintf(l.format, l.args...)
}

// notef adds a step to the history. Its arguments must not change afterwards.
func (w *world) notef(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history = append(w.history, line{time.Since(w.began), format, args})
}

// tracef adds something that a daemon has done or met.
func (w *world) tracef(format string, args ...any) { w.notef("    "+format, args...) }

type record events.Event

func (e *record) String() string {
	words := []string{string(e.Type), e.Pool, string(e.Via), e.Reason}
	add := func(format string, args ...any) { words = append(words, fmt.Sprintf(format, args...)) }
	switch {
	case e.Object != nil:
		add("%s", e.Object.Ref)
	case e.Intent != nil:
		add("basis=%d probe=%t", e.Intent.Basis, e.Intent.Probe)
	case e.Outcome != nil:
		add("%s", e.Outcome.Result)
	case e.Rollout != nil:
		add("%s", e.Rollout.State)
	case e.Decision != nil:
		add("%s %s", e.Decision.Verb, e.Decision.Owners)
	case e.Owners != nil:
		add("%s", e.Owners)
	case e.Findings != nil:
		for _, p := range e.Findings.Raised {
			add("+%s:%s", p.Reason, p.Owner.Name)
		}
		for _, p := range e.Findings.Cleared {
			add("-%s:%s", p.Reason, p.Owner.Name)
		}
	}
	return fmt.Sprint(e.Seq, " ", strings.Join(strings.Fields(strings.Join(words, " ")), " "))
}

// sent is a write and its answer.
type sent struct {
	status       int
	answer, body []byte
}

func sentOf(x exchange, answer *httptest.ResponseRecorder) sent {
	if answer == nil {
		return sent{}
	}
	return sent{answer.Code, answer.Body.Bytes(), x.body}
}

func (s sent) String() string {
	if s.status == 0 || s.status >= http.StatusMultipleChoices {
		return fmt.Sprint(s.status, " ", strings.TrimSpace(string(s.answer)))
	}
	var pool struct {
		HAProxy struct {
			Frontends []struct {
				BindPort     int
				Name         string
				Certificates []string
				LinkBackend  struct {
					DefaultBackend string
					Map            []struct{ Backend, HostReg, PathReg, PathBeg string }
				}
			}
		}
	}
	_ = json.Unmarshal(s.body, &pool) // a deletion has no body
	text := fmt.Sprint(s.status)
	for _, f := range pool.HAProxy.Frontends {
		text += fmt.Sprintf("\n%16s%d %s, %d certificates, default %s", "", f.BindPort, f.Name, len(f.Certificates), f.LinkBackend.DefaultBackend)
		for _, r := range f.LinkBackend.Map {
			text += fmt.Sprintf("\n%18s%s %s -> %s", "", r.HostReg, r.PathReg+r.PathBeg, r.Backend)
		}
	}
	return strings.NewReplacer("^(?i)", "", "[.]?(:[0-9]+)?$", "", "[.]", ".").Replace(text)
}
