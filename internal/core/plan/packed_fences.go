package plan

import (
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// A fence with a backend of its own takes as much room as the Ingress that it is
// for. So where a frontend has many, they send to one backend, and neighbours are
// written as one rule. A plan unpacks those as it reads them.

// maxLoneFences is the most that a frontend has with a rule each.
const maxLoneFences = 32

// crowdedFences returns the fences among some rules, if they are too many.
func crowdedFences(rules []*rule) (fences []*rule) {
	for _, r := range rules {
		if r.isFence() {
			fences = append(fences, r)
		}
	}
	if len(fences) <= maxLoneFences {
		return nil
	}
	return fences
}

// shareFallback has crowded fences send to the backend that most of them have.
func shareFallback(rules []*rule) {
	fences := crowdedFences(rules)
	uses := map[link]int{}
	var shared link
	for _, r := range fences {
		uses[r.link]++
		if uses[r.link] > uses[shared] {
			shared = r.link
		}
	}
	for _, r := range fences {
		r.link = shared
		r.Backend = shared.backend
	}
}

// packFences joins each run of crowded fences in rules that have their final order.
func packFences(rules []*rule) (packed []*rule) {
	if crowdedFences(rules) == nil {
		return rules
	}
	for len(rules) > 0 {
		first := rules[0]
		var hosts []string
		for _, r := range rules {
			joins := r.isFence() && r.link == first.link && r.slot == first.slot && pattern.CheckHost(r.route.Host) == nil
			if !joins {
				break
			}
			hosts = append(hosts, r.route.Host)
		}
		if hosts == nil {
			packed = append(packed, first)
		}
		for _, group := range hostGroups(hosts) {
			joined := *first
			joined.HostReg = pattern.Hosts(group)
			packed = append(packed, &joined)
		}
		rules = rules[max(1, len(hosts)):]
	}
	return packed
}

func isPackedFence(r *edgelbclient.Rule) bool {
	return isFence(r) && pattern.ParseHosts(r.HostReg) != nil
}

// unpackFences returns a map with one rule for each host of our packed fences.
func unpackFences(names model.Names, rules []edgelbclient.Rule) (unpacked []edgelbclient.Rule) {
	isOurs := func(r edgelbclient.Rule) bool {
		if !isPackedFence(&r) {
			return false
		}
		_, _, ours := names.BackendOwner(r.Backend)
		return ours
	}
	if !slices.ContainsFunc(rules, isOurs) {
		return rules
	}
	for _, r := range rules {
		if !isOurs(r) {
			unpacked = append(unpacked, r)
			continue
		}
		for _, host := range pattern.ParseHosts(r.HostReg) {
			unpacked = append(unpacked, edgelbclient.Rule{Backend: r.Backend, HostReg: pattern.Host(host)})
		}
	}
	return unpacked
}
