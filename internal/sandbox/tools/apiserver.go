package tools

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// The Kubernetes versions that edgesync is tested on.
const (
	OldKubernetes = "1.17"
	NewKubernetes = "1.34"
)

// KubernetesVersions returns the tested versions, oldest first.
func KubernetesVersions() []string {
	return []string{OldKubernetes, NewKubernetes}
}

// APIServer is an installed kube-apiserver of Kubernetes 1.Minor.
type APIServer struct {
	Path  string
	Minor int
}

// Version returns the server's version in the form "1.34".
func (s APIServer) Version() string { return "1." + strconv.Itoa(s.Minor) }

// FindAPIServer returns a kube-apiserver of a version such as "1.34", or an
// error that wraps ErrMissing. The empty version takes the newest in the tools
// folder, or else the one on PATH.
func FindAPIServer(version string) (APIServer, error) {
	wanted := func(s APIServer) bool { return version == "" || s.Version() == version }
	for _, s := range fetchedAPIServers() {
		if wanted(s) {
			return s, nil
		}
	}
	if s, ok := apiServerOnPath(); ok && wanted(s) {
		return s, nil
	}
	name := "kube-apiserver"
	if version != "" {
		name += " " + version
	}
	return APIServer{}, fmt.Errorf("%s %w: %s", name, ErrMissing, fetchHint)
}

var (
	folderName    = regexp.MustCompile(`^k8s-1\.(\d+)$`)
	versionOutput = regexp.MustCompile(`Kubernetes v1\.(\d+)\.`)
)

// fetchedAPIServers returns the servers in the tools folder, newest first.
func fetchedAPIServers() []APIServer {
	dir, ok := Dir()
	if !ok {
		return nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil
	}
	var servers []APIServer
	for _, entry := range entries {
		minor, ok := matchMinor(folderName, entry.Name())
		if !ok {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, entry.Name(), "kube-apiserver")); err == nil {
			servers = append(servers, APIServer{Path: path, Minor: minor})
		}
	}
	slices.SortFunc(servers, func(a, b APIServer) int { return b.Minor - a.Minor })
	return servers
}

func apiServerOnPath() (APIServer, bool) {
	path, err := exec.LookPath("kube-apiserver")
	if err != nil {
		return APIServer{}, false
	}
	out, err := exec.Command(path, "--version").Output()
	if err != nil {
		return APIServer{}, false
	}
	minor, ok := matchMinor(versionOutput, string(out))
	return APIServer{Path: path, Minor: minor}, ok
}

func matchMinor(re *regexp.Regexp, text string) (int, bool) {
	m := re.FindStringSubmatch(text)
	if m == nil {
		return 0, false
	}
	minor, err := strconv.Atoi(m[1])
	return minor, err == nil
}
