package e2e

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// checkMarathonApp lays out a sandbox as Mesos would, and runs the app's command.
func checkMarathonApp(t *testing.T, tree string) {
	var app struct {
		Cmd       string
		Env       map[string]string
		Secrets   map[string]struct{ Source string }
		Container struct {
			Volumes []struct {
				ContainerPath, Secret string
				Persistent            *struct{ Size int }
			}
		}
		HealthChecks, ReadinessChecks []struct{ Path string }
	}
	if err := json.Unmarshal([]byte(shell(t, tree, "cat share/edgesync/edgesync.json")), &app); err != nil {
		t.Fatal(err)
	}
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes, dcos: true})
	sandbox := t.TempDir()
	links := map[string]string{filepath.Base(tree): tree, ".ssl/ca-bundle.crt": e.Path("dcos-ca.pem")}
	secrets := map[string]string{"edgesync/kubeconfig": e.Cluster.Kubeconfig(), "edgesync/service-account": e.Path("service-account.json")}
	volume := t.TempDir()
	for _, v := range app.Container.Volumes {
		links[v.ContainerPath] = secrets[app.Secrets[v.Secret].Source]
		if v.Persistent != nil {
			links[v.ContainerPath] = volume
		}
	}
	for name, target := range links {
		shell(t, sandbox, `mkdir -p "$(dirname "$NAME")" && ln -s "$TARGET" "$NAME"`, "NAME="+name, "TARGET="+target)
	}

	web := service{name: "web"}
	e.apply(web, site("shop", "edge", web))
	e.launchAs(func(cmd *exec.Cmd) {
		// Of the world's flags, only those that keep the daemon on loopback stay.
		args := []string{"sh", "-c", app.Cmd + ` "$@"`, "sh", "--metrics-listen", "127.0.0.1:0"}
		for _, name := range []string{"--edgelb-host", "--dcos-url"} {
			args = append(args, name, cmd.Args[slices.Index(cmd.Args, name)+1])
		}
		cmd.Dir, cmd.Path, cmd.Args = sandbox, "/bin/sh", args
		for name, value := range app.Env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	})
	e.waitAnswer("edge", "http://shop.test/", web.label())
	for _, check := range slices.Concat(app.HealthChecks, app.ReadinessChecks) {
		resp, err := http.Get("http://" + e.listenerAddress("metrics") + check.Path)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			t.Errorf("the check of %s gets %s", check.Path, resp.Status)
		}
	}
	e.stop()
	shell(t, volume, `"$EDGESYNC" verify --data-dir .`, "EDGESYNC="+tree+"/bin/edgesync")
}

// buildContext copies what .dockerignore lets through.
func buildContext(t *testing.T) string {
	patterns := strings.Fields(shell(t, checkout, "cat .dockerignore"))
	dir := t.TempDir()
	err := fs.WalkDir(os.DirFS(checkout), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		ignored := slices.ContainsFunc(patterns, func(pattern string) bool {
			name := path
			if rest, anywhere := strings.CutPrefix(pattern, "**/"); anywhere {
				pattern, name = rest, entry.Name()
			}
			match, _ := filepath.Match(pattern, name)
			return match
		})
		switch {
		case ignored && entry.IsDir():
			return fs.SkipDir
		case ignored:
			return nil
		case entry.IsDir():
			return os.Mkdir(filepath.Join(dir, path), 0o755)
		}
		data, err := os.ReadFile(filepath.Join(checkout, path))
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, path), data, 0o644)
	})
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// These are the folders that the Dockerfile's commands make in their stage.
var stageFolder = regexp.MustCompile(`\s/(image|data)\b`)

// checkDockerfile follows the instructions with no engine: a stage is a folder,
// and this machine's programs stand for those of the base image.
func checkDockerfile(t *testing.T) {
	context, text := buildContext(t), strings.ReplaceAll(shell(t, checkout, "grep -v '^#' Dockerfile"), "\\\n", "")
	var root, workdir, builder, user string
	var command, variables []string
	for line := range strings.Lines(text) {
		instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch words := strings.Fields(rest); instruction {
		case "", "VOLUME":
		case "FROM":
			builder, root, variables = root, t.TempDir(), nil
			workdir = root
		case "WORKDIR":
			workdir = root + rest
			shell(t, root, "mkdir -p ."+rest)
		case "ARG", "ENV":
			variables = append(variables, words...)
		case "USER":
			user = rest
		case "ENTRYPOINT", "CMD":
			var args []string
			if err := json.Unmarshal([]byte(rest), &args); err != nil {
				t.Fatal(err)
			}
			command = append(command, args...)
		case "COPY":
			from, to := context, workdir
			if slices.Contains(words, "--from=build") {
				from = builder
			}
			words = slices.DeleteFunc(words, func(w string) bool { return strings.HasPrefix(w, "--") })
			if last := words[len(words)-1]; filepath.IsAbs(last) {
				to = root + last
			}
			for _, source := range words[:len(words)-1] {
				shell(t, from, `mkdir -p "$(dirname "$TO")"; [ ! -d "$FROM" ] || FROM+=/.; cp -a "$FROM" "$TO"`, "FROM=./"+source, "TO="+to)
			}
		case "RUN":
			switch {
			case *release:
			case rest == "go mod download":
				continue
			case strings.HasPrefix(rest, "make build"):
				rest = `make --dry-run build && go list -deps ./cmd/edgesync && install -D "$BINARY" bin/edgesync`
			}
			shell(t, workdir, stageFolder.ReplaceAllString(rest, ` "$$STAGE"/$1`), append(variables, "STAGE="+root, "BINARY="+binary)...)
		default:
			t.Fatalf("this test does not know the instruction %s", instruction)
		}
	}

	if *release { // the files are all that the program needs
		shell(t, root, `chmod 755 . && chroot --userspec="$IDS" . "$PROGRAM" version`, "IDS="+user, "PROGRAM="+command[0])
	}
	shell(t, root, `grep -q ":$IDS:" etc/passwd && test -s etc/ssl/certs/ca-certificates.crt`, "IDS="+user)
	command[0] = root + command[0]
	doesTheMainJob(t, workdir, command, variables...)
}
