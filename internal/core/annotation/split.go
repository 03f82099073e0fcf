package annotation

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/edgesync/edgesync/events"
)

// SplitKey shares a Service's traffic among several.
const SplitKey = Prefix + "split"

// Share is a Service in a split. Weights are relative.
type Share struct {
	Service string
	Weight  int
}

// Splits maps a main Service to the shares in its traffic. The main Service is
// first, with weight 0 if it was left out, and the rest are by name.
type Splits map[string][]Share

// SplitsOf returns the valid splits of an object, at less cost than Parse.
func SplitsOf(obj *events.Object) Splits {
	if _, stated := obj.Annotations[SplitKey]; !stated {
		return nil
	}
	p := parser{obj: obj, report: new(report)}
	p.splits()
	return p.cfg.Splits
}

const (
	maxWeight    = 1_000_000
	maxShares    = 32
	splitExample = "shop: {shop: 80, shop-next: 20}"
)

func (p *parser) splits() {
	doc := document{name: SplitKey, report: p.report}
	for _, main := range doc.open(p.obj.Annotations[SplitKey]).byService() {
		before := p.report.failures
		shares := []Share{{Service: main.name}}
		switch {
		case main.absent():
			main.fail("has no Services; write them with their weights, as in %s", splitExample)
		case main.is(yaml.MappingNode) && len(main.node.Content) > 2*maxShares:
			main.fail("has %d Services, and the limit is %d; remove some", len(main.node.Content)/2, maxShares)
			continue
		case main.is(yaml.MappingNode) && p.obj.Service != nil && main.name != p.obj.Name:
			main.fail("a Service can only split its own traffic; write %q there", p.obj.Name)
		}
		for _, target := range main.byService() {
			weight, _ := target.required("20").integer(0, maxWeight, "a whole number, such as 20")
			if target.name == main.name {
				shares[0].Weight = weight
			} else {
				shares = append(shares, Share{target.name, weight})
			}
		}
		if p.report.failures > before {
			continue
		}
		if p.cfg.Splits == nil {
			p.cfg.Splits = Splits{}
		}
		slices.SortFunc(shares[1:], func(a, b Share) int { return strings.Compare(a.Service, b.Service) })
		p.cfg.Splits[main.name] = shares
	}
}

var serviceName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

type namedValue struct {
	name string
	value
}

// byService reads a mapping whose keys are names of Services.
func (v value) byService() (entries []namedValue) {
	if v.absent() {
		return nil
	}
	if !v.is(yaml.MappingNode) {
		v.fail("found %s; map the main Service to Services and their weights, as in %s", v.describe(), splitExample)
		return nil
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := value{node: pair[0], line: pair[0].Line, path: v.path, doc: v.doc}
		switch name := key.node.Value; {
		case !key.is(yaml.ScalarNode) || !serviceName.MatchString(name):
			key.fail("%s cannot be the name of a Service in this namespace; write it as in %s", key.describe(), splitExample)
		case seen[name]:
			key.fail("%s is given twice; keep one", quote(name))
		default:
			seen[name] = true
			entries = append(entries, namedValue{name, v.child(name, pair[1], key.line)})
		}
	}
	return entries
}
