package api

import (
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/internal/text/display"
)

const (
	exitCodeHeader = "Edgesync-Exit-Code"
	noteHeader     = "Edgesync-Note"
)

// problem is the answer of a command that has failed.
type problem struct {
	Error string `json:"error"`
}

func respond(w http.ResponseWriter, r *http.Request, c *Command, result Result) {
	if r.Header.Get("Accept") == resultType {
		writeJSON(w, http.StatusOK, resultType, result)
		return
	}
	w.Header().Set(exitCodeHeader, strconv.Itoa(result.ExitCode))
	if result.ExitCode == 1 {
		status := http.StatusUnprocessableEntity
		if result.Unfinished {
			status = http.StatusServiceUnavailable
		}
		writeJSON(w, status, "application/json", problem{strings.TrimSpace(result.Stderr)})
		return
	}

	addNotes(w.Header(), result.Stderr)
	w.Header().Set("Content-Type", c.mediaType(r.URL.Query().Get(outputParameter)))
	_, _ = io.WriteString(w, result.Stdout) // the client has gone
}

// addNotes passes on what the command has said of how sure its answer is.
func addNotes(h http.Header, stderr string) {
	size := 0
	for line := range strings.Lines(stderr) {
		size += len(noteHeader) + len(line)
		if size > maxNotes {
			h.Add(noteHeader, "note: there are more notes; the command shows them all")
			return
		}
		h.Add(noteHeader, strings.TrimSpace(line))
	}
}

func (c *Command) mediaType(output string) string {
	switch {
	case strings.EqualFold(output, "text"):
		return "text/plain; charset=utf-8"
	case strings.EqualFold(output, "csv"):
		return "text/csv; charset=utf-8"
	case c.PrintsLines:
		return "application/x-ndjson"
	}
	return "application/json"
}

func writeJSON[T Result | problem | document](w http.ResponseWriter, status int, mediaType string, value T) {
	w.Header().Set("Content-Type", mediaType)
	w.WriteHeader(status)
	_ = display.JSON(w, value) // the client has gone
}
