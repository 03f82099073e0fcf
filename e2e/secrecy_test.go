package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"html"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// traces collects the forms in which a credential could turn up.
type traces struct {
	mu    sync.Mutex
	forms map[string]string // to what they are a trace of
}

// add takes a piece of a credential as it is, in hex, and in base64 wherever in
// a longer text it starts.
func (tr *traces) add(what string, piece []byte) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.forms[string(piece)] = what
	tr.forms[hex.EncodeToString(piece)] = what + " in hex"
	tr.forms[strings.ToUpper(hex.EncodeToString(piece))] = what + " in hex"
	for skip := range 3 {
		rest := piece[skip:]
		tr.forms[base64.StdEncoding.EncodeToString(rest[:len(rest)/3*3])] = what + " in base64"
	}
}

// addKey takes bytes 36 to 60 of a key, which in PKCS #8 for P-256 are part of
// the private number, and the line of PEM that follows them.
func (tr *traces) addKey(what, key string) {
	block, _ := pem.Decode([]byte(key))
	tr.add(what, block.Bytes[36:60])
	tr.add(what, []byte(strings.Split(key, "\n")[2]))
}

// addToken takes the end of a token, where its signature is.
func (tr *traces) addToken(what, token string) { tr.add(what, []byte(token[max(0, len(token)-24):])) }

func (tr *traces) in(text string) (found []string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for form, what := range tr.forms {
		if strings.Contains(text, form) {
			found = append(found, what)
		}
	}
	return found
}

// overhear notes the tokens in a request to the master.
func (tr *traces) overhear(w http.ResponseWriter, r *http.Request, master http.Handler) {
	if header := r.Header.Get("Authorization"); header != "" {
		tr.addToken("an auth token", header)
	}
	body, _ := io.ReadAll(r.Body)
	var login struct{ Token string }
	if json.Unmarshal(body, &login) == nil && login.Token != "" {
		tr.addToken("a login token", login.Token)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	master.ServeHTTP(w, r)
}

// readEverything adds to outputs all that the commands and the daemon's pages
// tell of pool "edge".
func (e *env) readEverything(outputs map[string]string) {
	e.t.Helper()
	commands := [][]string{{"export"}, {"export", "-o", "csv"}, {"backup", e.Path("backup")}}
	for _, args := range [][]string{
		{"status"}, {"status", "edge"}, {"log"}, {"show", "edge"}, {"show", "edge", "--applied"}, {"diff", "edge", "--from", "1", "--applied"},
		{"history", "edge"}, {"why", "https://store.test/"}, {"replay"}, {"verify"},
	} {
		commands = append(commands, args, append(args, "-o", "json"))
	}
	for _, args := range commands {
		out := e.command(args...)
		outputs[fmt.Sprint(args)] = out.Stdout + out.Stderr
		if out.Code == 1 {
			e.t.Errorf("%q fails, so it shows nothing: %s", args, out.Stderr)
		}
	}
	outputs["the backup"] = string(orFatal(os.ReadFile(e.Path("backup")))(e.t))

	const mostPages = 80
	link := regexp.MustCompile(`href="(/[^"#]*)`)
	paths := []string{"/metrics", "/readyz", "/healthz", "/"}
	for i := 0; i < min(len(paths), mostPages); i++ {
		_, body, err := e.daemon.Get(e.t.Context(), paths[i])
		outputs[paths[i]] = html.UnescapeString(orFatal(body, err)(e.t))
		for _, found := range link.FindAllStringSubmatch(body, -1) {
			if path := html.UnescapeString(found[1]); !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
}

func TestGuarantee9NoKeyOrTokenAnywhere(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true, kubernetes: tools.NewKubernetes})
	tr := &traces{forms: map[string]string{}}
	secret := func(what, name string) tlsSecret {
		s := newSecret(t, name, "store.test")
		tr.addKey(what, s.key)
		s.annotations = map[string]string{"kubectl.kubernetes.io/last-applied-configuration": s.manifest()}
		return s
	}
	first, renewed, operators := secret("the first key", "tls"), secret("the renewed key", "tls"), secret("the operator's key", "")
	mismatched, swapped := secret("a key that does not fit", "mismatched"), secret("a key in tls.crt", "swapped")
	mismatched.crt, swapped.crt, swapped.key = first.crt, swapped.key, "none"
	var account struct {
		Key string `json:"private_key"`
	}
	if err := json.Unmarshal(orFatal(os.ReadFile(e.Path("service-account.json")))(t), &account); err != nil {
		t.Fatal(err)
	}
	tr.addKey("the account's key", account.Key)
	const bearer = "fixed-3f9a1c77d2b04e58a6c1e0b9"
	tr.addToken("the bearer token", bearer)

	e.putPool(fmt.Sprintf(`{"name":"edge","environmentVariables":{"ELB_FILE_OWN":%q,"ENCODED":%q},
		"haproxy":{"frontends":[{"bindPort":443,"protocol":"HTTPS","certificates":["$ENVFILE/ELB_FILE_OWN"]}]}}`,
		operators.crt+operators.key, base64.StdEncoding.EncodeToString([]byte(operators.key))))
	web := service{name: "web"}
	store := secured(site("store", "edge", web), first, mismatched, swapped)
	e.apply(web, first, mismatched, swapped, store)

	// outputs has everything that left the program, by where it went.
	outputs := map[string]string{}
	flags := append(e.interceptDCOS(tr.overhear), "--edgelb-bearer-token", bearer)
	for _, format := range []string{"text", "json"} {
		out := e.previewed(2, append(flags, "-o", format)...)
		outputs["plan as "+format] = out.Stdout + out.Stderr
		if !strings.Contains(out.Stdout, "store.test") {
			t.Errorf("plan shows nothing: %s", out.Stderr)
		}
	}
	const head = "apiVersion: v1\nkind: Secret\nmetadata: {name: tls}\n"
	for fault, rest := range map[string]string{
		"not base64":   fmt.Sprintf("data: {tls.key: %q}", first.key),
		"not a map":    fmt.Sprintf("stringData: %q", first.key),
		"not indented": "stringData:\n  tls.key: |\n" + first.key,
		"a map's key":  fmt.Sprintf("stringData: {%q: [1]}", first.key),
	} {
		out := e.previewed(1, "--offline", "-f", e.proposal(rawManifest(head+rest)))
		outputs["the error for a key that is "+fault] = out.Stdout + out.Stderr
	}

	// A server's error may quote what it was sent.
	lift := e.EdgeLB.Inject(standin.Fault{Method: http.MethodPut, Times: -1, ContentType: "application/json", Body: string(orFatal(json.Marshal(
		map[string]string{"message": "cannot install with token " + bearer + " and options " + operators.key}))(t))})
	e.run(append(flags, "--log-level=debug", "--secret-grace=1ms")...)
	e.waitEvent(store.ref(), "TranslationError", "cannot install")
	lift()
	e.waitAnswer("edge", "https://store.test/", web.label())
	e.DCOS.ExpireTokens()
	e.apply(renewed)
	e.waitCopies(first, 0)
	e.waitEvent(store.ref(), "SecretReflectionError", "swapped")
	e.waitIdle()

	e.readEverything(outputs)
	outputs["the Events"] = fmt.Sprint(orFatal(e.kubeEvents(t.Context(), store.ref()))(t))
	e.stop()
	outputs["the daemon's log"] = e.daemon.Logs()
	if err := filepath.WalkDir(e.DataDir(), func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			outputs["the data folder"] += string(orFatal(os.ReadFile(path))(t))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}

	for where, text := range outputs {
		if found := tr.in(text); len(found) > 0 {
			t.Errorf("%s has %q", where, found)
		}
	}
	// The search has to find what is there, and to have something to look for.
	if !strings.Contains(outputs["the data folder"], "ELB_FILE_OWN") {
		t.Error("pools cannot be read in the store's file, so neither could a key")
	}
	uploaded, _ := e.DCOS.Secret(e.storedAt(renewed)[0])
	for what, text := range map[string]string{"a Secret": first.manifest(), "the pool": e.pool("edge"), "an upload": string(uploaded)} {
		if len(tr.in(text)) == 0 {
			t.Errorf("the search misses the key in %s", what)
		}
	}
	if all := fmt.Sprint(tr.forms); !containsAll(all, "an auth token", "a login token") {
		t.Error("no token was overheard")
	}
}
