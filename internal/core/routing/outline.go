package routing

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// Outline has a hash, for each host, of everything in a pool's document that
// [Matcher.Decide] reads, and of where the pool can be reached. The zero Outline
// stands for no document.
type Outline struct {
	// hosts has a hash of each host's rules, with their places and their
	// backends. The empty name has all that can affect any host.
	hosts map[string]uint64
}

// seed keeps anyone from choosing texts whose hashes are equal.
var seed = maphash.MakeSeed()

// maxRerouted bounds what one version adds to the log and to its index.
const maxRerouted = 256

// OutlineOf reads a pool's JSON, which is empty if the pool is absent.
func OutlineOf(text string) Outline {
	if text == "" {
		return Outline{}
	}
	var frontends gjson.Result
	backends := map[string]string{}
	var haproxy gjson.Result
	var exposure [2]string
	gjson.Parse(text).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "haproxy":
			haproxy = value
		case "role":
			exposure[0] = value.Raw
		case "cloudProvider":
			exposure[1] = value.Raw
		}
		return true
	})
	haproxy.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "frontends":
			frontends = value
		case "backends":
			value.ForEach(func(_, b gjson.Result) bool {
				backends[b.Get("name").Str] += b.Raw
				return true
			})
		}
		return true
	})
	o := Outline{hosts: make(map[string]uint64, len(backends))}
	o.add("", place{}, exposure[0], exposure[1])
	var number int
	frontends.ForEach(func(_, f gjson.Result) bool {
		number++
		o.addFrontend(number, f, backends)
		return true
	})
	return o
}

// place is where a rule stands among the others that can take its requests.
type place struct{ frontend, afterAny, afterWildcard int }

func (o Outline) add(host string, at place, text, backend string) {
	type step struct {
		before        uint64
		at            place
		text, backend string
	}
	o.hosts[host] = maphash.Comparable(seed, step{o.hosts[host], at, text, backend})
}

func (o Outline) addFrontend(number int, f gjson.Result, backends map[string]string) {
	var protocol edgelbclient.Protocol
	var rules gjson.Result
	f.ForEach(func(key, value gjson.Result) bool {
		if key.Str == "protocol" {
			protocol = edgelbclient.Protocol(value.Str)
		}
		if key.Str == "miscStrs" {
			for _, line := range value.Array() {
				// These change with every new host, and a URL has only one name.
				// What a canary's lines do is noted in its backend.
				if !strings.HasPrefix(line.Str, model.MisdirectMismatch) && !model.IsCanaryLine(line.Str) {
					o.add("", place{frontend: number}, line.Raw, "")
				}
			}
			return true
		}
		if key.Str != "linkBackend" {
			o.add("", place{frontend: number}, key.Raw+value.Raw, "")
			return true
		}
		value.ForEach(func(key, value gjson.Result) bool {
			if key.Str == "map" {
				rules = value
			} else { // it may be the default backend
				o.add("", place{frontend: number}, key.Raw+value.Raw, backends[value.Str])
			}
			return true
		})
		return true
	})

	seen := map[string]int{}
	rules.ForEach(func(_, r gjson.Result) bool {
		host, backend := readRule(protocol, r)
		o.add(host, place{number, seen[""], seen[pattern.WildcardOver(host)]}, r.Raw, backends[backend])
		if host == "" || pattern.IsWildcard(host) {
			seen[host]++
		}
		return true
	})
}

// readRule returns the only host whose requests a rule may take, or "" if it
// cannot tell.
func readRule(protocol edgelbclient.Protocol, r gjson.Result) (host, backend string) {
	var hostReg string
	plain := speaksHTTP(protocol)
	r.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "backend":
			backend = value.Str
		case "hostReg":
			hostReg = value.Str
		}
		plain = plain && isOneWord(value.Str)
		return true
	})
	host, ours := onlyHost(hostReg)
	if !plain || !ours {
		return "", backend
	}
	return host, backend
}

// onlyHost returns the host or wildcard of a pattern that is exactly as edgesync
// writes one. A hand-made pattern that only looks so can match other hosts.
func onlyHost(hostReg string) (host string, ours bool) {
	host, ours = pattern.ParseHost(hostReg)
	return host, ours && isPlainHost(strings.TrimPrefix(host, "*.")) && pattern.Host(host) == hostReg
}

func isPlainHost(name string) bool {
	if name == "" || len(name) > 253 || strings.HasSuffix(name, ".") {
		return false
	}
	return strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-.") == ""
}

// Reroutes returns the hosts whose requests the next version may route
// differently. It returns nil if that can be any host.
func (o Outline) Reroutes(next Outline) *events.Reroutes {
	if o.hosts == nil || next.hosts == nil || o.hosts[""] != next.hosts[""] {
		return nil
	}
	var hosts []string
	for host, sum := range next.hosts {
		if was, known := o.hosts[host]; !known || was != sum {
			hosts = append(hosts, strings.Clone(host))
		}
	}
	for host := range o.hosts {
		if _, stays := next.hosts[host]; !stays {
			hosts = append(hosts, strings.Clone(host))
		}
	}
	if len(hosts) > maxRerouted {
		return nil
	}
	slices.Sort(hosts)
	return &events.Reroutes{Hosts: hosts}
}

// Hosts returns the names by which an [events.Reroutes] can cover the URL.
func (u URL) Hosts() []string {
	host := strings.TrimRight(u.Host, ".")
	return []string{host, pattern.WildcardOver(host)}
}

// ReroutedBy reports whether a version may send the request elsewhere than the one
// before it.
func (u URL) ReroutedBy(v *events.Version) bool {
	return v.Reroutes == nil || slices.ContainsFunc(u.Hosts(), func(host string) bool { return slices.Contains(v.Reroutes.Hosts, host) })
}
