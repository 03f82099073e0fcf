// Package browser drives a headless Chromium for tests of the page. It speaks
// the few commands of the DevTools protocol that they need over a pipe, so it
// opens no port and adds nothing to the build.
package browser

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

const patience = 90 * time.Second

// Tab is a browser's one tab. Its methods end the test when they fail.
type Tab struct {
	t        testing.TB
	commands *os.File
	answers  *os.File
	reader   *bufio.Reader
	id       int
	session  string
	// Complaints are the errors that the browser has logged: exceptions, refusals
	// by the content security policy, and loads that failed.
	Complaints []string
}

type params map[string]any

// Start runs Chromium until the test ends. It can look up no name.
func Start(t testing.TB) *Tab {
	t.Helper()
	path := toolstest.Require(t, tools.Chromium)
	home := t.TempDir()
	cmd := exec.Command(path, "--headless", "--remote-debugging-pipe", "--user-data-dir="+home,
		"--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", "--no-first-run", "--no-proxy-server", "--disable-sync",
		"--disable-extensions", "--disable-site-isolation-trials", "--disable-back-forward-cache",
		"--disable-features=RenderDocument,ProactivelySwapBrowsingInstance,PaintHolding",
		"--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it does not start as root otherwise
	}
	cmd.Env = append(os.Environ(), "HOME="+home)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}

	tab := &Tab{t: t}
	commands, toBrowser, err := os.Pipe()
	tab.must(err)
	fromBrowser, answers, err := os.Pipe()
	tab.must(err)
	cmd.ExtraFiles = []*os.File{commands, answers}
	tab.commands = toBrowser
	tab.answers = fromBrowser
	tab.reader = bufio.NewReader(fromBrowser)
	tab.must(cmd.Start())
	commands.Close()
	answers.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // the group that was made for it
		_ = cmd.Wait()
		toBrowser.Close()
		fromBrowser.Close()
	})

	var target struct{ TargetID, SessionID string }
	// A hidden tab has no window to draw, which is much of a page's cost.
	tab.must(tab.call("Target.createTarget", params{"url": "about:blank", "hidden": true, "background": true}, &target))
	tab.must(tab.call("Target.attachToTarget", params{"targetId": target.TargetID, "flatten": true}, &target))
	tab.session = target.SessionID
	tab.Do("Log.enable", nil)
	tab.Do("Runtime.enable", nil)
	tab.Do("Emulation.setFocusEmulationEnabled", params{"enabled": true})
	return tab
}

func (b *Tab) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("browser: %v", err)
	}
}

func (b *Tab) call(method string, with params, result any) error {
	b.id++
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
		Session string `json:"sessionId,omitempty"`
	}{b.id, method, with, b.session})
	if err == nil {
		_, err = b.commands.Write(append(command, 0))
	}
	if err == nil {
		err = b.answers.SetReadDeadline(time.Now().Add(patience))
	}
	for err == nil {
		var text []byte
		var message struct {
			ID                    int
			Method                string
			Params, Result, Error json.RawMessage
		}
		if text, err = b.reader.ReadBytes(0); err == nil {
			err = json.Unmarshal(text[:len(text)-1], &message)
		}
		switch {
		case err != nil:
		case message.Method == "Runtime.exceptionThrown", message.Method == "Log.entryAdded" && strings.Contains(string(message.Params), `"level":"error"`):
			b.Complaints = append(b.Complaints, string(message.Params))
		case message.ID == b.id && message.Error != nil:
			return fmt.Errorf("%s: %s", method, message.Error)
		case message.ID == b.id:
			return json.Unmarshal(message.Result, result)
		}
	}
	return fmt.Errorf("%s: %w", method, err)
}

// Do sends a command of the protocol.
func (b *Tab) Do(method string, with map[string]any) {
	b.t.Helper()
	b.must(b.call(method, with, new(struct{})))
}

func (b *Tab) evaluate(expression string) (string, error) {
	var answer struct {
		Result struct{ Value, Description string }
	}
	err := b.call("Runtime.evaluate", params{"expression": "String(" + expression + ")"}, &answer)
	return answer.Result.Value + answer.Result.Description, err
}

// Eval returns the value of a JavaScript expression as a string, or what it threw.
func (b *Tab) Eval(expression string) string {
	b.t.Helper()
	value, err := b.evaluate(expression)
	b.must(err)
	return value
}

// Wait waits until a page has loaded on which the expression is true.
func (b *Tab) Wait(condition string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	b.must(world.Await(ctx, func() error {
		value, err := b.evaluate(`document.readyState === "complete" && (` + condition + `) || document.body.innerText`)
		if err == nil && value != "true" {
			err = fmt.Errorf("%s is not true of:\n%s", condition, value)
		}
		return err
	}))
}

// Open loads a URL.
func (b *Tab) Open(url string) {
	b.t.Helper()
	b.Eval("window.stale = true")
	b.Do("Page.navigate", params{"url": url})
	b.Wait("!window.stale")
}

// Run runs a subtest in the tab, at a desktop's size.
func (b *Tab) Run(t *testing.T, name string, test func(*testing.T, *Tab)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		parent := b.t
		defer func() { b.t = parent }()
		b.t = t
		b.Open("about:blank")
		b.Complaints = nil
		b.Resize(1280, 800)
		test(t, b)
	})
}

// Resize sets the size of the window, in CSS pixels.
func (b *Tab) Resize(width, height int) {
	b.t.Helper()
	b.Do("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}

// Prefer sets the colour scheme, "light" or "dark".
func (b *Tab) Prefer(scheme string) {
	b.t.Helper()
	b.Do("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
}

// Shows returns the condition that an element of a selector has some text.
func Shows(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].some((e) => e.checkVisibility() && e.innerText.includes(%q))`, selector, text)
}

// Follow clicks the first element of a selector that has some text, and waits for
// the next page.
func (b *Tab) Follow(selector, text string) {
	b.t.Helper()
	b.Wait(Shows(selector, text))
	b.Eval(fmt.Sprintf(`(window.stale = true, [...document.querySelectorAll(%q)].find((e) => e.innerText.includes(%q)).click())`, selector, text))
	b.Wait("!window.stale")
}

// Press presses keys in turn: "Tab", "Enter", "Escape", or a character.
func (b *Tab) Press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		code := map[string]int{"Tab": 9, "Enter": 13, "Escape": 27}[key]
		text := map[string]string{"Enter": "\r"}[key]
		if code == 0 {
			text = key
		}
		b.Do("Input.dispatchKeyEvent", params{"type": "keyDown", "key": key, "text": text, "windowsVirtualKeyCode": code})
		b.Do("Input.dispatchKeyEvent", params{"type": "keyUp", "key": key, "windowsVirtualKeyCode": code})
	}
}

// Type presses the key of each character.
func (b *Tab) Type(text string) {
	b.t.Helper()
	b.Press(strings.Split(text, "")...)
}
