package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

func TestDriftIsToldAfterAnOutageAndAKill(t *testing.T) {
	t.Parallel()
	const secret = "s3cr3t-hook"
	var up atomic.Bool
	messages := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		body, _ := io.ReadAll(req.Body)
		messages <- string(body)
	}))
	t.Cleanup(receiver.Close)
	e := newEnv(t, setup{})
	urlFile := e.Path("url")
	if err := os.WriteFile(urlFile, []byte(receiver.URL+"/"+secret+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	web := service{name: "web"}
	e.apply(web, site("store", "edge", web))
	e.run(quickResync, "--notify-url-file", urlFile)
	e.waitLive("store", web)

	e.misroute()
	e.waitOutput(1, "cannot notify", "503")
	e.waitRepaired()
	e.kill()
	if strings.Contains(e.daemon.Logs()+e.output("log", "-o", "json"), secret) {
		t.Error("the URL is in a log")
	}
	up.Store(true)
	e.run(quickResync, "--notify-url-file", urlFile)
	e.must(func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for a message: %w", ctx.Err())
		case message := <-messages:
			t.Log(message)
			if !strings.Contains(message, "drift: pool edge: updated by someone else") {
				return fmt.Errorf("the message is %s", message)
			}
			return nil
		}
	})
}
