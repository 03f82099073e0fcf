package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/internal/sandbox/nodes"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

func TestGuarantee4HandMadePoolsComeOutEqual(t *testing.T) {
	t.Parallel()
	folders := map[string]string{"testdata": "testdata/pools"}
	if dir := os.Getenv("EDGESYNC_TEST_POOLS"); dir != "" {
		folders["given"] = dir
	}
	for name, dir := range folders {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			joinAndLeave(t, dir)
		})
	}
}

func joinAndLeave(t *testing.T, dir string) {
	anySecret := func(string, string) ([]byte, error) { return nodes.SelfSigned("hand-made.test") }
	e := newEnv(t, setup{edgeLB: standin.Options{KeepUnknownFields: true, Secrets: anySecret}})
	files, _ := filepath.Glob(filepath.Join(dir, "*.json"))
	if len(files) == 0 {
		t.Fatalf("%s has no pools", dir)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		doc := decodeTree(t, string(text))
		addUnknownFields(doc)
		if text, err = json.Marshal(doc); err != nil {
			t.Fatal(err)
		}
		e.putPool(string(text))
	}

	web := service{name: "web"}
	before := map[string]string{}
	var joiners []object
	for _, pool := range e.EdgeLB.PoolNames() {
		before[pool] = e.pool(pool)
		if strings.Count(before[pool], unknownNumber) < 2 {
			t.Fatalf("Edge-LB did not keep the unknown fields: %s", before[pool])
		}
		joiners = append(joiners, site(pool, pool, web), service{name: "db-" + pool, port: 7432, pool: pool})
	}
	e.apply(web)
	e.apply(joiners...)
	e.run()
	for pool := range before {
		e.waitAnswer(pool, "http://"+pool+".test/", web.label())
		e.waitAnswer(pool, "tcp://:7432", service{name: "db-" + pool, port: 7432}.label())
	}

	e.remove(joiners...)
	for pool, want := range before {
		e.eventually("pool "+pool+" to be as it was", func(context.Context) error {
			if diff := cmp.Diff(decodeTree(t, want), decodeTree(t, e.pool(pool))); diff != "" {
				return fmt.Errorf("(-before +after):\n%s", diff)
			}
			return nil
		})
	}
	e.waitIdle()
	for _, w := range e.EdgeLB.Writes() {
		if w.Stored == nil {
			t.Errorf("%s of pool %q stored no document", w.Method, w.Pool)
		} else if lost := firstLoss(decodeTree(t, before[w.Pool]), decodeTree(t, string(w.Stored))); lost != "" {
			t.Errorf("a write to pool %q changed %s: %s", w.Pool, lost, w.Stored)
		}
	}
}

// decodeTree reads JSON of any shape, and keeps its numbers as written.
func decodeTree(t *testing.T, text string) (tree any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return tree
}

// unknownNumber fits neither a float64 nor an int64.
const unknownNumber = "92233720368547758079"

// addUnknownFields gives every object of a document a field from the future.
func addUnknownFields(tree any) {
	switch node := tree.(type) {
	case []any:
		for _, item := range node {
			addUnknownFields(item)
		}
	case map[string]any:
		for key, value := range node {
			// The keys of these two are data.
			if key != "labels" && key != "environmentVariables" {
				addUnknownFields(value)
			}
		}
		node["laterRelease"] = json.RawMessage(`{"id":` + unknownNumber + `,"list":[null,"<é>",0.10,{}]}`)
	}
}

// firstLoss returns the path of something in was that is no longer in is, with
// the same value and in the same order, or "". What was empty may be filled.
func firstLoss(was, is any) string {
	switch was := was.(type) {
	case map[string]any:
		now, _ := is.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(was)) {
			if lost := firstLoss(was[key], now[key]); lost != "" {
				return "." + key + lost
			}
		}
	case []any:
		rest, _ := is.([]any)
		for i, item := range was {
			at := slices.IndexFunc(rest, func(candidate any) bool { return firstLoss(item, candidate) == "" })
			if at < 0 {
				return fmt.Sprintf("[%d]", i)
			}
			rest = rest[at+1:]
		}
	default:
		if was != nil && was != "" && was != is {
			return fmt.Sprintf(" from %v to %v", was, is)
		}
	}
	return ""
}

func TestUnmanagedRoutesKeepAnsweringBesideOurs(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	legacy, web := service{name: "legacy", nodePort: 30900}, service{name: "web"}
	portal := standin.Task{ServiceID: "/portal", IP: e.Node.IP(), Ports: map[string]int{"http": legacy.nodePort}}
	if err := e.EdgeLB.SetTasks([]standin.Task{e.NodeTask(), portal}); err != nil {
		t.Fatal(err)
	}
	doc, err := os.ReadFile("testdata/pools/shared-http.json")
	if err != nil {
		t.Fatal(err)
	}
	e.putPool(string(doc))
	store := site("store", "shared-http", web)
	store.defaultBackend = "web"
	e.apply(legacy, web, store)
	e.run()
	e.waitAnswer("shared-http", "http://store.test/", web.label())
	e.checkAnswer("shared-http", "http://portal.corp.test/old", legacy.label())
	e.checkAnswer("shared-http", "http://anything.test/", legacy.label())

	e.remove(store)
	e.waitAnswer("shared-http", "http://store.test/", legacy.label())
	if n := e.EdgeLB.Relaunches("shared-http"); n != 0 {
		t.Errorf("sharing a frontend relaunched the pool %d times", n)
	}
}
