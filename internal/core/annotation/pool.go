package annotation

import (
	"math"
	"regexp"
	"strings"
	"unicode"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

var (
	topLevel = level{
		place: "at the top level",
		keys: []string{
			"name", "role", "network", "cpus", "memory", "size", "constraints",
			"strategies", "cloudProviderConfiguration", "frontends",
		},
		// Edge-LB and Kubernetes have other words for the same things.
		hints: map[string]string{
			"count":           `did you mean "size"?`,
			"instances":       `did you mean "size"?`,
			"replicas":        `did you mean "size"?`,
			"pool":            `did you mean "name"?`,
			"poolname":        `did you mean "name"?`,
			"virtualnetworks": `did you mean "network"?`,
			"aws":             "it belongs under cloudProviderConfiguration",
			"paused":          "use the annotation " + PausedKey,
		},
		// dklb's guides spell it so.
		misspelt: map[string]string{"contraints": "constraints"},
	}
	strategiesLevel = level{place: "under strategies", keys: []string{"creation"}}

	configLevels = []level{topLevel, strategiesLevel, servicePortLevel, ingressLevel, httpLevel, httpsLevel}

	poolName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
)

// document reads the dklb-config annotation.
func (p *parser) document() {
	text := p.obj.Annotations[ConfigKey]
	if text == "" {
		return
	}
	doc := &document{name: ConfigKey, report: p.report, levels: configLevels}
	top, _ := doc.open(text).mapping(topLevel)

	p.name(top.get("name"))
	p.resources(top)
	p.cfg.Spec.Constraints = constraints(top.get("constraints"))
	p.cfg.Spec.Cloud = cloud(top.get("cloudProviderConfiguration"))
	p.placement(top)

	strategies, _ := top.get("strategies").mapping(strategiesLevel)
	creation, _ := strategies.get("creation").oneOf(string(model.IfNotPresent), string(model.Once), string(model.Never))
	p.cfg.Creation = model.Creation(creation)

	if p.obj.Kind == events.KindIngress {
		p.ingressFrontends(top.get("frontends"))
	} else {
		p.serviceFrontends(top.get("frontends"))
	}
}

func (p *parser) name(v value) {
	name, ok := v.text()
	if !ok {
		return
	}
	if fault := PoolNameFault(name); fault != "" {
		v.fail("%s", fault)
		return
	}
	p.cfg.Pool = name
}

// PoolNameFault says why no pool can have a name, or returns "".
func PoolNameFault(name string) string {
	switch lower := strings.ToLower(name); {
	case poolName.MatchString(name):
		return ""
	case poolName.MatchString(lower):
		return quote(name) + " has capitals, which no pool's name can have; write " + quote(lower)
	}
	return quote(name) + " cannot name a pool; use 1 to 63 of a-z, 0-9 and -, with no - at either end"
}

func (p *parser) resources(top mapping) {
	if cpus, ok := top.get("cpus").number(0, math.MaxInt32, "a number of CPUs, such as 0.5"); ok {
		p.cfg.Spec.CPUs = &cpus
	}
	if memory, ok := top.get("memory").integer(0, math.MaxInt32, "a number of megabytes, such as 128"); ok {
		p.cfg.Spec.Memory = &memory
	}
	if size, ok := top.get("size").integer(1, math.MaxInt32, "a number of instances, such as 2"); ok {
		p.cfg.Spec.Size = &size
	}
}

// placement reads role and network, once the cloud configuration is known.
func (p *parser) placement(top mapping) {
	spec := &p.cfg.Spec
	roleValue := top.get("role")
	networkValue := top.get("network")
	spec.Role = role(roleValue)
	network := mesosName(networkValue)
	public := roleValue.absent() || spec.Role == model.PublicRole
	// An empty value, unlike null or a missing key, asks for the host's network.
	asksForHost := networkValue.node != nil && networkValue.absent() && !isNull(networkValue.node)

	switch {
	case spec.Cloud != "":
		spec.Network = new("")
		if network != "" {
			networkValue.warn("%s is ignored, since a cloud load balancer needs the host's network; remove it", quote(network))
		}
	case network != "" && public:
		networkValue.fail(`a pool of role %s runs on the host's network; remove the network, or choose another role, such as "*"`, model.PublicRole)
	case network != "":
		spec.Network = &network
	case asksForHost && !public && top.get("cloudProviderConfiguration").absent():
		networkValue.warn("only role %s runs on the host's network, so a new pool joins %q; name a network or remove the key", model.PublicRole, model.DefaultNetwork)
	}
}

func role(v value) string {
	name := mesosName(v)
	if name == "" || name == "*" {
		return name
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || part == "*" || part[0] == '-' {
			v.fail(`Mesos would refuse the role %s; write "*", or names joined by / that are not ".", ".." or "*" and do not start with -`, quote(name))
			return ""
		}
	}
	// A role is a name in Mesos, not a keyword of ours, so its case is kept.
	if name != model.PublicRole && keyword(strings.ReplaceAll(name, "-", "_")) == model.PublicRole {
		v.warn("%s is not the role of the public agents; for those, write %s", quote(name), model.PublicRole)
	}
	return name
}

const maxMesosName = 255

func mesosName(v value) string {
	name, _ := v.text()
	unfit := func(r rune) bool {
		return !unicode.IsGraphic(r) || unicode.IsSpace(r) || unicode.Is(unicode.Quotation_Mark, r) || r == '\\'
	}
	if len(name) > maxMesosName || strings.ContainsFunc(name, unfit) {
		v.fail("%s cannot be a name in Mesos; use at most %d bytes, without spaces, quotation marks, backslashes or control characters", quote(name), maxMesosName)
		return ""
	}
	return name
}
