package sim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// node is a JSON object. An operator's edits keep the fields that they do not
// know, and add some that nobody does.
type node = map[string]any

// document is a pool, as an operator has it in an editor.
type document struct {
	root                node
	frontends, backends []node
}

func nodes(parent node, key string) (all []node) {
	items, _ := parent[key].([]any)
	for _, item := range items {
		all = append(all, item.(node))
	}
	return all
}

const handMade = `{
	"name": %q, "cpus": 0.25, "laterRelease": {"big": 12345678901234567890, "list": [2, 1]},
	"environmentVariables": {"STATS_PASSWORD": "` + handPassword + `"},
	"haproxy": {
		"frontends": [{
			"name": "public", "bindPort": 80, "protocol": "HTTP", "laterRelease": true, "miscStrs": ["option httplog"],
			"linkBackend": {"map": [{"hostEq": "legacy.test", "backend": "legacy"}]}
		}],
		"backends": [{"name": "legacy", "protocol": "HTTP", "services": [{"marathon": {"serviceID": "/legacy"}, "endpoint": {"portName": "web"}}]}]
	}
}`

// editPool edits a pool, or a hand-made one if there is none, and reports whether
// that has changed it. An edit that Edge-LB refuses changes nothing.
func (w *world) editPool(name string, edit func(*document)) bool {
	w.editing.Lock()
	defer w.editing.Unlock()
	before, exists := w.edgeLB.Pool(name)
	text := before
	if !exists {
		text = fmt.Appendf(nil, handMade, name)
	}
	var d document
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	w.fail(decoder.Decode(&d.root))
	haproxy := d.root["haproxy"].(node)
	d.frontends = nodes(haproxy, "frontends")
	d.backends = nodes(haproxy, "backends")
	edit(&d)

	// Edge-LB takes no backend that nothing sends to.
	links, _ := json.Marshal(d.frontends) // it was decoded from JSON
	d.backends = slices.DeleteFunc(d.backends, func(b node) bool { return !bytes.Contains(links, fmt.Appendf(nil, `ackend":%q`, b["name"])) })
	haproxy["frontends"] = append([]node{}, d.frontends...)
	haproxy["backends"] = append([]node{}, d.backends...)
	text, _ = json.Marshal(d.root)
	if w.edgeLB.Put(text) != nil {
		return false
	}
	after, _ := w.edgeLB.Pool(name)
	w.checker.PoolIs(name, after)
	return !bytes.Equal(before, after)
}

func byHand(what string, edit func(n int) func(*document)) action {
	return func(c *cluster, d dice) string {
		if name := d.namedPool(); c.editPool(name, edit(d.IntN(1000))) {
			return "by hand, in pool " + name + ": " + what
		}
		return ""
	}
}

func deletePool(c *cluster, d dice) string {
	c.editing.Lock()
	defer c.editing.Unlock()
	name := d.namedPool()
	if !c.edgeLB.Delete(name) {
		return ""
	}
	c.checker.PoolIs(name, nil)
	return "by hand: delete pool " + name
}

func (d *document) addBackend(name, protocol string) {
	if !slices.ContainsFunc(d.backends, func(b node) bool { return b["name"] == name }) {
		d.backends = slices.Insert(d.backends, len(d.backends)/2, node{
			"name": name, "protocol": protocol, "laterRelease": "kept",
			"services": []node{{"marathon": node{"serviceID": "/" + name}, "endpoint": node{"portName": "web"}}},
		})
	}
}

// editRules changes the rules of one of the frontends that speak HTTP.
func (d *document) editRules(n int, edit func([]node) []node) {
	frontends := slices.DeleteFunc(slices.Clone(d.frontends), func(f node) bool { return f["protocol"] == "TCP" })
	if len(frontends) > 0 {
		link := frontends[n%len(frontends)]["linkBackend"].(node)
		link["map"] = append([]node{}, edit(nodes(link, "map"))...)
	}
}

func addHandRule(n int) func(*document) {
	return func(d *document) {
		d.addBackend("legacy", "HTTP")
		d.editRules(n, func(rules []node) []node {
			return slices.Insert(rules, n%(len(rules)+1), node{"pathBeg": fmt.Sprint("/legacy/", n), "backend": "legacy", "laterRelease": n})
		})
	}
}

// removeRule takes any rule out, an operator's or a daemon's.
func removeRule(n int) func(*document) {
	return func(d *document) {
		d.editRules(n, func(rules []node) []node {
			if len(rules) == 0 {
				return nil
			}
			return slices.Delete(rules, n%len(rules), n%len(rules)+1)
		})
	}
}

func addHandFrontend(n int) func(*document) {
	return func(d *document) {
		port := []int{6379, 7000}[n%2]
		d.addBackend("queue", "TCP")
		d.frontends = slices.Insert(d.frontends, n%(len(d.frontends)+1), node{
			"name": fmt.Sprint("queue-", port), "bindPort": port, "protocol": "TCP", "linkBackend": node{"defaultBackend": "queue"},
		})
	}
}

func addUnknownFields(n int) func(*document) {
	return func(d *document) {
		d.root["laterRelease"] = node{"n": n, "exact": json.Number("1.50"), "nothing": nil}
		d.root["haproxy"].(node)["laterRelease"] = []int{n, 1}
	}
}

// misdirect sends one of the daemons' backends to a port that no Service has.
func misdirect(n int) func(*document) {
	return func(d *document) {
		managed := slices.DeleteFunc(slices.Clone(d.backends), func(b node) bool { return !strings.Contains(b["name"].(string), ":") })
		if len(managed) > 0 {
			nodes(managed[n%len(managed)], "services")[0]["endpoint"].(node)["port"] = 39999
		}
	}
}
