// Package api serves the reading commands over HTTP, and calls them from afar. A
// route runs the command itself, so the two cannot differ.
package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgesync/edgesync/internal/text/display"
)

// Prefix starts the path of every route.
const Prefix = "/api/v1/"

const (
	// workLimit bounds a request's wait for its turn together with its work.
	workLimit = 20 * time.Second
	maxFile   = 1 << 20
	maxOutput = 32 << 20
	// maxNotes keeps the headers within what proxies pass on.
	maxNotes = 3 << 10
	// maxWaiting is how many requests may wait for a change at once. Each holds a
	// fold of the log. All others run one at a time.
	maxWaiting = 4

	// resultType is the media type of a Result.
	resultType = "application/vnd.edgesync.result+json"

	outputParameter = "output"
	waitParameter   = "wait"
)

// Command is a command that changes nothing.
type Command struct {
	Name, Summary string
	// Argument is the name of the parameter that is its argument, if it has one.
	Argument string
	// ReadsFile says that it takes a file, which is the body of a POST.
	ReadsFile bool
	// Prints has each type that its JSON can be of.
	Prints []reflect.Type
	// PrintsLines says that its JSON is one value a line.
	PrintsLines bool
	// Flags are all that a request may set.
	Flags []Flag
	// Run returns the exit code. The file, if there is one, is named "-".
	Run func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int
}

// Flag is a flag of a Command.
type Flag struct {
	Name, Usage string
	IsSwitch    bool
}

func (c *Command) method() string {
	if c.ReadsFile {
		return http.MethodPost
	}
	return http.MethodGet
}

// Result is all that came of a command.
type Result struct {
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	ExitCode int    `json:"exitCode"`
	// Unfinished says that the request's time ran out first.
	Unfinished bool `json:"unfinished,omitempty"`
}

func failure(format string, args ...any) Result {
	return Result{Stderr: "edgesync: " + display.Text(fmt.Sprintf(format, args...)) + "\n", ExitCode: 1}
}

type server struct {
	// These have an element for each request that is running.
	working, waiting chan struct{}
}

// Handler returns the routes under Prefix.
func Handler(commands []Command, version string) http.Handler {
	s := &server{working: make(chan struct{}, 1), waiting: make(chan struct{}, maxWaiting)}
	mux := http.NewServeMux()
	for i := range commands {
		c := &commands[i]
		mux.HandleFunc(c.method()+" "+Prefix+c.Name, func(w http.ResponseWriter, r *http.Request) { respond(w, r, c, s.run(r, c)) })
	}
	mux.HandleFunc("GET "+Prefix+"openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, "application/json", describe(commands, version))
	})
	return mux
}

// arguments turns a query into a command line, which asks for JSON unless the query
// says otherwise.
func (c *Command) arguments(query url.Values) ([]string, error) {
	args := []string{"--" + outputParameter + "=json"}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		at := slices.IndexFunc(c.Flags, func(f Flag) bool { return f.Name == name })
		switch {
		case len(query[name]) > 1:
			return nil, fmt.Errorf("the parameter %q is given twice; keep one", name)
		case name == c.Argument && name != "":
		case at < 0:
			return nil, fmt.Errorf("%s takes no parameter %q; %sopenapi.json lists them", c.Name, name, Prefix)
		case c.Flags[at].IsSwitch && query.Get(name) == "":
			args = append(args, "--"+name)
		default:
			args = append(args, "--"+name+"="+query.Get(name))
		}
	}
	switch {
	case c.ReadsFile:
		args = append(args, "--", "-")
	case query.Has(c.Argument):
		args = append(args, "--", query.Get(c.Argument))
	}
	return args, nil
}

// timeLimit lets a client ask for less than workLimit, as RFC 7240 has it.
func timeLimit(r *http.Request) time.Duration {
	text, _ := strings.CutPrefix(r.Header.Get("Prefer"), "wait=")
	seconds, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return workLimit
	}
	return min(time.Duration(seconds)*time.Second, workLimit)
}

func (s *server) run(r *http.Request, c *Command) Result {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return failure("cannot read the query: %v", err)
	}
	args, err := c.arguments(query)
	if err != nil {
		return failure("%v", err)
	}
	// A slow client must not hold up the others, so the body is read first.
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxFile))
	if err != nil {
		return failure("cannot read the file, which may have %d KiB: %v", maxFile>>10, err)
	}

	ctx, cancel := context.WithTimeout(r.Context(), timeLimit(r))
	defer cancel()
	turn := s.working
	if query.Has(waitParameter) {
		turn = s.waiting
	}
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		busy := failure("the server is busy with other requests; try again")
		busy.Unfinished = true
		return busy
	}

	stdout, stderr := &boundedBuffer{stop: cancel}, &boundedBuffer{stop: cancel}
	code := c.Run(ctx, args, bytes.NewReader(body), stdout, stderr)
	switch {
	case stdout.full || stderr.full:
		return failure("the answer is larger than the %d MiB that the server gives; ask about one pool, or a shorter span", maxOutput>>20)
	case errors.Is(ctx.Err(), context.Canceled):
		stopping := failure("the server is stopping; try again")
		stopping.Unfinished = query.Has(waitParameter)
		return stopping
	}
	return Result{Stdout: stdout.text.String(), Stderr: stderr.text.String(), ExitCode: code, Unfinished: code == 1 && ctx.Err() != nil}
}

// boundedBuffer stops a command that prints too much.
type boundedBuffer struct {
	text strings.Builder
	stop func()
	full bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxOutput {
		b.full = true
		b.stop()
		return 0, io.ErrShortWrite
	}
	return b.text.Write(p)
}
