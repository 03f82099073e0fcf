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

// notef adds a step to the history.
func (w *world) notef(format string, args ...any) {
	line := fmt.Sprintf("%8.3fs ", time.Since(w.began).Seconds()) + fmt.Sprintf(format, args...)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.result.History = append(w.result.History, line)
}

// tracef adds something that a daemon has done or met, if the scenario asks for it.
func (w *world) tracef(format string, args ...any) {
	if w.scenario.Trace {
		w.notef("    "+format, args...)
	}
}

func (w *world) traceRecord(by string, e *events.Event) {
	if !w.scenario.Trace || e.Type == events.PoolAddressed {
		return
	}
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
	w.tracef("%s logs %d %s", by, e.Seq, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
}

// sent is a write that is put into words only if a history wants it.
type sent struct {
	answer *httptest.ResponseRecorder
	body   []byte
}

func (s sent) String() string {
	if s.answer == nil {
		return "dropped"
	} else if s.answer.Code >= http.StatusMultipleChoices {
		return fmt.Sprint(s.answer.Code, " ", strings.TrimSpace(s.answer.Body.String()))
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
	text := fmt.Sprint(s.answer.Code)
	for _, f := range pool.HAProxy.Frontends {
		text += fmt.Sprintf("\n%16s%d %s, %d certificates, default %s", "", f.BindPort, f.Name, len(f.Certificates), f.LinkBackend.DefaultBackend)
		for _, r := range f.LinkBackend.Map {
			text += fmt.Sprintf("\n%18s%s %s -> %s", "", r.HostReg, r.PathReg+r.PathBeg, r.Backend)
		}
	}
	return strings.NewReplacer("^(?i)", "", "[.]?(:[0-9]+)?$", "", "[.]", ".").Replace(text)
}
