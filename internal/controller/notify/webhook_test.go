package notify

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/rs/zerolog"
)

func TestFailuresBackOffAndHonourRetryAfter(t *testing.T) {
	to := newReceiver(t)
	r := newRig(t, to, nil)
	to.refuseWith(unavailable)
	r.Add(breach("a"))
	for second := range 600 {
		r.stepIn(quiet + time.Duration(second)*time.Second)
	}
	if tries := to.count(); tries < 8 || tries > 20 {
		t.Errorf("it tried %d times in ten minutes", tries)
	}
	to.refuseWith(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "1800")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	r.stepIn(time.Hour)
	to.refuseWith(nil)
	r.stepIn(time.Hour + 29*time.Minute)
	to.expect(t)
	r.stepIn(time.Hour + 31*time.Minute)
	to.expect(t, "breach: pool edge: a")
}

func TestFailureKeepsTheURLSecret(t *testing.T) {
	for want, refuse := range map[string]http.HandlerFunc{
		"answered 307": func(w http.ResponseWriter, req *http.Request) {
			http.Redirect(w, req, secretPath, http.StatusTemporaryRedirect)
		},
		"answered 404":           func(w http.ResponseWriter, _ *http.Request) { http.Error(w, secretPath, http.StatusNotFound) },
		"no valid reply":         func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"did not answer in time": func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() },
		"connection refused":     nil,
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			to := newReceiver(t)
			r := newRig(t, to, nil)
			to.refuseWith(refuse)
			if refuse == nil {
				to.Close()
			}
			if want == "did not answer in time" {
				r.notifier.webhook.client.Timeout = 100 * time.Millisecond
			}
			r.Add(breach("a"))
			r.stepIn(quiet)
			saved, err := os.ReadFile(statePath(r.Reader))
			r.must(err)
			all := r.output.String() + string(saved)
			leaks := strings.Contains(all, secretPath) || strings.Contains(all, "127.0.0.1")
			if leaks || !strings.Contains(all, want) || to.count() > 1 {
				t.Errorf("after %d requests, it wrote: %s", to.count(), all)
			}
		})
	}
}

func TestURLFileIsCheckedAndMayChange(t *testing.T) {
	path := t.TempDir() + "/url"
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	good := "http://127.0.0.1" + secretPath
	for _, bad := range []string{"", secretPath, "ftp://127.0.0.1" + secretPath, good + "%zz", good + "\n" + good, good + strings.Repeat("x", maxURLFile)} {
		write(bad)
		if _, err := newWebhook(path, zerolog.Nop()); err == nil || strings.Contains(err.Error(), secretPath) {
			t.Errorf("for %.50q, the error is %v", bad, err)
		}
	}
	if _, err := newWebhook(good, zerolog.Nop()); err == nil || strings.Contains(err.Error(), secretPath) {
		t.Errorf("for a URL in place of a file, the error is %v", err)
	}
	synctest.Test(t, func(t *testing.T) {
		write(good)
		hook, err := newWebhook(path, zerolog.Nop())
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{good + "2", "half writ"} {
			write(text)
			time.Sleep(time.Minute)
			if got := hook.url.Current(); got != good+"2" {
				t.Errorf("after %q, the URL is %q", text, got)
			}
		}
	})
}

func FuzzURLFile(f *testing.F) {
	f.Add(" https://127.0.0.1/hooks/x\r\n")
	f.Add("http://[::1")
	f.Fuzz(func(t *testing.T, text string) {
		_, refusal := parseURL("url", "")
		address, err := parseURL("url", text)
		if err != nil && err.Error() != refusal.Error() {
			t.Errorf("the error depends on the text: %v", err)
		}
		if u, parseErr := url.Parse(address); err == nil && (parseErr != nil || u.Host == "") {
			t.Errorf("it takes %q", address)
		}
	})
}

func FuzzUsersTextStaysText(f *testing.F) {
	f.Add("<!channel> <@U1> @all <http://a.test|here> [here](https://a.test) &lt;")
	f.Add("x\n```\n# *big* \u202e\xff")
	f.Add(strings.Repeat("<", 4000))
	f.Fuzz(func(t *testing.T, text string) {
		var got struct {
			Text   string
			Blocks []struct{ Text struct{ Type, Text string } }
		}
		if err := json.Unmarshal(message(text, []notice{newNotice("taint", text)}, 0), &got); err != nil {
			t.Fatal(err)
		}
		block := got.Blocks[0].Text
		if block.Type != "plain_text" || got.Text != "```\n"+block.Text+"\n```" {
			t.Errorf("it is not both a plain block and a code block: %+v", got)
		}
		hasMarkup := strings.ContainsAny(block.Text, "`<>&@\r\u202e") || strings.Contains(block.Text, "://")
		if hasMarkup || strings.Count(block.Text, "\n") != 1 || utf8.RuneCountInString(block.Text) > 3000 {
			t.Errorf("the text is %q", block.Text)
		}
	})
}
