// Package tools finds the outside programs that the sandbox runs. It looks in
// the folder that scripts/tools.sh fills, then on PATH, and fetches nothing.
package tools

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// ErrMissing means that a program is not installed. The error that wraps it
// says how to get the program.
var ErrMissing = errors.New("not found")

// Program is a program of which any installed version will do.
type Program string

// The programs that Find knows.
const (
	Etcd           Program = "etcd"
	Kubectl        Program = "kubectl"
	HAProxy        Program = "haproxy"
	Helm           Program = "helm"
	OldHelm        Program = "old-helm" // its charts still run on OldKubernetes
	Pebble         Program = "pebble"
	Chromium       Program = "chromium"
	Promtool       Program = "promtool"
	SeaweedFS      Program = "weed"
	SystemdAnalyze Program = "systemd-analyze"
)

const fetchHint = "run scripts/tools.sh"

// Find returns the absolute path of a program, or an error that wraps
// ErrMissing.
func Find(p Program) (string, error) {
	name := string(p)
	hint := fetchHint
	var candidates []string
	if dir, ok := Dir(); ok {
		candidates = append(candidates, filepath.Join(dir, "bin", name))
	}
	// On PATH, "pebble" may be one of several unrelated programs.
	if p != Pebble {
		candidates = append(candidates, name)
	}
	if p == HAProxy {
		// Debian keeps /usr/sbin off the PATH of ordinary users.
		candidates = append(candidates, "/usr/sbin/haproxy")
		hint = "install the package haproxy"
	}
	if p == Chromium {
		candidates = append(candidates, "chromium-browser", "google-chrome")
		hint = "install the package chromium"
	}
	if p == SystemdAnalyze {
		hint = "install the package systemd"
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s %w: %s", name, ErrMissing, hint)
}

var moduleLine = regexp.MustCompile(`(?m)^module github\.com/edgesync/edgesync\s*$`)

// Dir returns the tools folder, which need not exist: $EDGESYNC_TOOLS, or else
// .tools in the checkout around the working directory. It reports false when
// there is neither.
func Dir() (string, bool) {
	if dir := os.Getenv("EDGESYNC_TOOLS"); dir != "" {
		abs, err := filepath.Abs(dir)
		return abs, err == nil
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", false
	}
	for {
		mod, err := os.ReadFile(filepath.Join(dir, "go.mod"))
		if err == nil && moduleLine.Match(mod) {
			return filepath.Join(dir, ".tools"), true
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", false
		}
		dir = parent
	}
}
