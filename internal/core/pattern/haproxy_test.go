package pattern_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
)

// specified returns what the Ingress specification says of a path, and for
// ImplementationSpecific what docs/reference/routing.md does.
func specified(typ events.PathType, path string) func(request string) bool {
	switch {
	case typ == events.Exact:
		return func(request string) bool { return request == path }
	case typ == events.Prefix:
		want := strings.Split(strings.TrimRight(path, "/"), "/")
		return func(request string) bool {
			got := strings.Split(request, "/")
			return len(got) >= len(want) && slices.Equal(got[:len(want)], want)
		}
	case path == "":
		return func(string) bool { return true }
	}
	re, err := regexp.Compile(path)
	if err != nil {
		re = regexp.MustCompilePOSIX(path)
	}
	re.Longest()
	return func(request string) bool { return slices.Equal(re.FindStringIndex(request), []int{0, len(request)}) }
}

// startMatcher runs a HAProxy that answers each request with a digit for each
// pattern, which is 1 if it matches.
func startMatcher(t *testing.T, patterns []string) (ask func(path string) string) {
	var config strings.Builder
	config.WriteString("global\n  nbthread 1\n  maxconn 8\nfrontend f\n  mode http\n  timeout client 5m\n  bind fd@3\n")
	config.WriteString("  http-request set-var(txn.m) str(=)\n")
	for _, p := range patterns {
		config.WriteString("  http-request set-var(txn.d) str(0)\n  http-request set-var(txn.d) str(1) if { path_reg " + p + " }\n")
		config.WriteString("  http-request set-var(txn.m) var(txn.m),concat(,txn.d)\n")
	}
	config.WriteString("  http-request return status 200 content-type text/plain lf-string %[var(txn.m)]\n")
	path := filepath.Join(t.TempDir(), "haproxy.cfg")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(os.WriteFile(path, []byte(config.String()), 0o600))

	cmd := exec.CommandContext(t.Context(), toolstest.Require(t, tools.HAProxy), "-db", "-f", path)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(err)
	defer listener.Close()
	socket, err := listener.File()
	check(err)
	defer socket.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	check(err)
	var output strings.Builder
	cmd.ExtraFiles, cmd.Stderr = []*os.File{socket}, &output
	check(cmd.Start())
	t.Cleanup(func() {
		conn.Close()
		_ = cmd.Wait()
		if t.Failed() && output.Len() > 0 { // the context's end kills it
			t.Logf("HAProxy says:\n%s", &output)
		}
	})

	replies := bufio.NewReader(conn)
	return func(path string) string {
		fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: a\r\n\r\n", path)
		resp, err := http.ReadResponse(replies, nil)
		check(err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		if err != nil || len(body) != 1+len(patterns) || resp.StatusCode != http.StatusOK {
			t.Fatalf("HAProxy answers %q with %s, %q, %v", path, resp.Status, body, err)
		}
		return string(body[1:])
	}
}

func sendable(request string) bool {
	// On a longer one, PCRE may give up on a pattern that backtracks.
	const longest = 16
	return len(request) <= longest && strings.HasPrefix(request, "/") &&
		!strings.ContainsFunc(request, func(r rune) bool { return r <= ' ' || r > '~' || r == '?' || r == '#' })
}

// checkInHAProxy tries each path as every type, on the requests and on those near
// the paths. It returns how many pairs matched.
func checkInHAProxy(t *testing.T, paths, requests []string) (matches int) {
	var names, patterns []string
	var wants []func(string) bool
	for _, path := range paths {
		for _, typ := range []events.PathType{events.Exact, events.Prefix, regex} {
			if written, err := pattern.Path(typ, path); err == nil {
				names, patterns, wants = append(names, fmt.Sprintf("%s %q", typ, path)), append(patterns, written), append(wants, specified(typ, path))
			}
		}
		requests = append(requests, path, path+"/", path+"/a", path+"a", strings.ToUpper(path), path[:max(0, len(path)-1)])
	}
	if len(patterns) == 0 {
		return 0
	}
	ask := startMatcher(t, patterns)
	slices.Sort(requests)
	for _, request := range slices.Compact(append(requests, "/")) {
		if !sendable(request) {
			continue
		}
		for i, digit := range ask(request) {
			if digit == '1' {
				matches++
			}
			if want := wants[i](request); want != (digit == '1') {
				t.Fatalf("%s is written as %s; HAProxy matches it with %q: %t", names[i], patterns[i], request, !want)
			}
		}
	}
	return matches
}

var pathTokens = strings.Fields(`a a b A / / . * + ? | ( ) (?i) (?: [ ] [^ - ^ $ {2} {1,} {0} {,2} { } \ \d \W \b \B \z \x23 \Q \E
	" ' % ; (a|b) (a|) () (^) [a-c] [^/] [[:punct:]] *?`)

func randomPaths(seed uint64, n int) (paths, requests []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	draw := func(from []string, most int) string {
		text := "/"
		for range random.IntN(most + 1) {
			text += from[random.IntN(len(from))]
		}
		return text
	}
	for range n {
		paths, requests = append(paths, draw(pathTokens, 6)), append(requests, draw(strings.Split(`aabA/1-"{$`, ""), 4))
	}
	return paths, requests
}

func TestHAProxyMatchesWhatTheSpecificationSays(t *testing.T) {
	paths, requests := randomPaths(1, 80)
	if matches := checkInHAProxy(t, paths, requests); matches < 1000 {
		t.Errorf("only %d pairs matched, which shows too little", matches)
	}
}

func TestHAProxyLoadsTheLargestPatterns(t *testing.T) {
	for _, grow := range []func(n int) string{
		func(n int) string { return strings.Repeat("a", n) },
		func(n int) string { return strings.Repeat(".", n) },
		func(n int) string { return "(?i)" + strings.Repeat("a", n) },
		func(n int) string { return strings.Repeat(`\w`, n) },
		func(n int) string { return strings.Repeat("(a", n) + strings.Repeat(")?", n) },
		func(n int) string { return fmt.Sprintf("(ab){0,%d}", n) },
		func(n int) string { return fmt.Sprintf("([a-z]|/){%d,}", n) },
		func(n int) string { return fmt.Sprintf("((a|bc){0,%d}d){0,%d}", n, n) },
	} {
		largest := sort.Search(pattern.MaxPath+1, func(n int) bool {
			_, err := pattern.Path(regex, "/"+grow(n))
			return n > 0 && err != nil
		}) - 1
		if largest < 10 || largest == pattern.MaxPath {
			t.Fatalf("the largest like %q has size %d", grow(2), largest)
		}
		checkInHAProxy(t, []string{"/" + grow(largest)}, []string{"/a", "/abab"})
	}
}

// FuzzPathsInHAProxy takes a path and a request a line. Since each run starts a
// process, the seed adds more of both.
func FuzzPathsInHAProxy(f *testing.F) {
	f.Add("/a.b/\n/(a|b)+\\.[^/]{1,2}\n/\"${HOME}'\n/c++\n", "/ab.c\n/ccc", uint64(2))
	f.Fuzz(func(t *testing.T, paths, requests string, seed uint64) {
		morePaths, moreRequests := randomPaths(seed, 30)
		checkInHAProxy(t, append(morePaths, strings.SplitN(paths, "\n", 30)...), append(moreRequests, strings.Split(requests, "\n")...))
	})
}
