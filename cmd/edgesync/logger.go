package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/edgesync/edgesync/internal/text/display"
)

func newLogger(w io.Writer, level, format string) (zerolog.Logger, error) {
	name := strings.Replace(strings.ToLower(level), "warning", "warn", 1)
	parsed, err := zerolog.ParseLevel(name)
	if err != nil || name == "" {
		return zerolog.Nop(), fmt.Errorf("--log-level is %q; write debug, info, warn or error", level)
	}

	file, isFile := w.(*os.File)
	terminal := isFile && term.IsTerminal(int(file.Fd()))
	w = escapingWriter{zerolog.SyncWriter(w)}
	format = strings.ToLower(format)
	if format == "auto" && terminal {
		format = "text"
	}
	switch {
	case format == "text":
		w = zerolog.ConsoleWriter{Out: w, NoColor: !terminal || os.Getenv("NO_COLOR") != "", TimeFormat: time.TimeOnly}
	case format != "json" && format != "auto":
		return zerolog.Nop(), fmt.Errorf("--log-format is %q; write json, text or auto", format)
	}
	return zerolog.New(w).Level(parsed).Hook(zerolog.HookFunc(func(e *zerolog.Event, _ zerolog.Level, _ string) {
		e.Str(zerolog.TimestampFieldName, time.Now().Format("2006-01-02T15:04:05.000Z07:00"))
	})), nil
}

// escapingWriter escapes the control characters that JSON allows.
type escapingWriter struct{ io.Writer }

func (w escapingWriter) Write(line []byte) (int, error) {
	if _, err := w.Writer.Write(display.EscapeJSON(line)); err != nil {
		return 0, err
	}
	return len(line), nil
}
