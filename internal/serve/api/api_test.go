package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// direct hands requests to a handler, with no socket, so that a clock can be faked.
type direct struct{ http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, r)
	return w.Result(), nil
}

// serve returns a command that runs work, and a client for it.
func serve(work func(ctx context.Context, stdout io.Writer) int) (*Command, *Client) {
	c := Command{Name: "status", Flags: []Flag{{Name: "wait", IsSwitch: true}}}
	c.Run = func(ctx context.Context, _ []string, _ io.Reader, stdout, _ io.Writer) int { return work(ctx, stdout) }
	return &c, &Client{Server: &url.URL{Scheme: "http", Host: "localhost", Path: "/"}, Transport: direct{Handler([]Command{c}, "test")}}
}

func until(done <-chan struct{}) func(context.Context, io.Writer) int {
	return func(ctx context.Context, _ io.Writer) int {
		select {
		case <-done:
			return 0
		case <-ctx.Done():
			return 1
		}
	}
}

func TestWaitsOutlastTheLimitOfOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live := make(chan struct{})
		time.AfterFunc(90*time.Second, func() { close(live) })
		c, client := serve(until(live))
		start := time.Now()
		const pipelines = 2 * maxWaiting
		ended := make(chan string)
		for i := range pipelines {
			go func() {
				timeout := []time.Duration{50 * time.Second, 5 * time.Minute}[i%2]
				result, err := client.Wait(t.Context(), c, url.Values{"wait": {"true"}}, timeout)
				ended <- fmt.Sprint(result.ExitCode, " after ", time.Since(start).Truncate(10*time.Second), " ", err)
			}()
		}
		for i := range pipelines {
			want := "1 after 50s <nil>"
			if i >= pipelines/2 {
				want = "0 after 1m30s <nil>"
			}
			if got := <-ended; got != want {
				t.Errorf("wait %d ends with %s, want %s", i, got, want)
			}
		}
	})
}

func TestOneAnswerIsWorkedOutAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		done := make(chan struct{})
		running := make(chan struct{}, 2)
		c, client := serve(func(ctx context.Context, w io.Writer) int {
			running <- struct{}{}
			return until(done)(ctx, w)
		})
		for range 2 {
			go func() { _, _ = client.Run(t.Context(), c, nil, nil) }()
		}
		synctest.Wait()
		if len(running) != 1 {
			t.Errorf("%d run at once", len(running))
		}
		close(done)
		synctest.Wait()
		if len(running) != 2 {
			t.Error("the second never ran")
		}
	})
}

func TestAnEndlessAnswerIsStoppedAndNotGivenInPart(t *testing.T) {
	c, client := serve(func(ctx context.Context, stdout io.Writer) int {
		for ctx.Err() == nil {
			_, _ = stdout.Write(make([]byte, 1<<20))
		}
		return 0
	})
	result, err := client.Run(t.Context(), c, nil, nil)
	if err != nil || result.ExitCode != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, "larger than") {
		t.Errorf("got %v, exit code %d, %d bytes and %q", err, result.ExitCode, len(result.Stdout), result.Stderr)
	}
}

// restarting stops its daemon at one time, and cannot be reached until another.
type restarting struct {
	next        http.RoundTripper
	stop, start time.Time
}

func (d restarting) RoundTrip(r *http.Request) (*http.Response, error) {
	if time.Now().Before(d.stop) {
		ctx, stop := context.WithCancel(r.Context())
		defer stop()
		time.AfterFunc(time.Until(d.stop), stop)
		return d.next.RoundTrip(r.WithContext(ctx))
	}
	if time.Now().Before(d.start) {
		return nil, errors.New("connection refused")
	}
	return d.next.RoundTrip(r)
}

func TestAWaitOutlastsARestartOfTheDaemon(t *testing.T) {
	for name, c := range map[string]struct {
		stop, start time.Duration
		want        string
	}{
		"it comes back":      {time.Second, 30 * time.Second, "0 after 40s, false"},
		"it stays away":      {time.Second, time.Hour, "0 after 1m0s, true"},
		"it was never there": {0, time.Hour, "0 after 0s, true"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				live := make(chan struct{})
				time.AfterFunc(40*time.Second, func() { close(live) })
				command, client := serve(until(live))
				start := time.Now()
				client.Transport = restarting{client.Transport, start.Add(c.stop), start.Add(c.start)}
				result, err := client.Wait(t.Context(), command, url.Values{"wait": {"true"}}, time.Minute)
				if got := fmt.Sprint(result.ExitCode, " after ", time.Since(start).Truncate(10*time.Second), ", ", err != nil); got != c.want {
					t.Errorf("the wait ends with %s (%v), want %s", got, err, c.want)
				}
			})
		})
	}
}
