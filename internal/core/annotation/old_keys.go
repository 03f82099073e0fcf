package annotation

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// oldKey matches the annotations that dklb read before 1.0.
var oldKey = regexp.MustCompile(`^kubernetes\.dcos\.io/(?:edgelb-pool-(.+)|(cloud-loadbalancer-configmap))$`)

func isOldKey(key string) bool { return oldKey.MatchString(key) }

// oldKeys refuses those annotations, and says what to write in their place.
// Beside a dklb-config they only draw a warning: dklb 1.0 served such an object
// by its dklb-config, and so does edgesync.
func (p *parser) oldKeys() {
	var keys []string
	stated := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(p.obj.Annotations)) {
		parts := oldKey.FindStringSubmatch(key)
		value := trim(p.obj.Annotations[key])
		if parts != nil && value != "" && !p.ignores(key) {
			keys = append(keys, key)
			stated[parts[1]+parts[2]] = value
		}
	}
	switch {
	case len(keys) == 0:
	case p.hasConfig():
		p.report.warn("keys from before dklb 1.0 are not read, and %s is: remove %s%s", ConfigKey, KeyList(keys), replacement(", or if they are right, write ", stated))
	default:
		p.report.fail("keys from before dklb 1.0 are not read: remove %s%s", KeyList(keys), replacement(", and write ", stated))
	}
}

// replacement returns lead and today's annotations for the old ones, if there are any.
func replacement(lead string, stated map[string]string) string {
	var annotations []string
	if config := configFor(stated); config != "" {
		annotations = append(annotations, fmt.Sprintf("%s: '{%s}'", ConfigKey, config))
	}
	if keyword(stated["translation-paused"]) == "true" {
		annotations = append(annotations, PausedKey+`: "true"`)
	}
	if stated["cloud-loadbalancer-configmap"] != "" {
		annotations = append(annotations, "the ConfigMap's content as cloudProviderConfiguration in "+ConfigKey)
	}
	if len(annotations) == 0 {
		return ""
	}
	return lead + strings.Join(annotations, " and ")
}

// configFor returns the members of a dklb-config in YAML's flow style.
func configFor(stated map[string]string) string {
	var members []string
	add := func(format, value string) {
		if value != "" {
			members = append(members, fmt.Sprintf(format, scalar(value)))
		}
	}
	add("name: %s", stated["name"])
	add("role: %s", stated["role"])
	add("network: %s", stated["network"])
	add("cpus: %s", inUnits(stated["cpus"], 1))
	add("memory: %s", megabytes(stated["mem"]))
	add("size: %s", stated["size"])
	add("strategies: {creation: %s}", stated["creation-strategy"])
	add("frontends: {http: {port: %s}}", stated["port"])

	var ports []string
	for _, name := range slices.Sorted(maps.Keys(stated)) {
		if from, found := strings.CutPrefix(name, "portmap."); found && len(ports) < maxMappedPorts {
			ports = append(ports, fmt.Sprintf("{servicePort: %s, port: %s}", scalar(from), scalar(stated[name])))
		}
	}
	if len(ports) > 0 {
		members = append(members, "frontends: ["+strings.Join(ports, ", ")+"]")
	}
	return strings.Join(members, ", ")
}

// maxMappedPorts bounds the length of the message.
const maxMappedPorts = 50

var (
	plainScalar = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	// shortQuantity leaves out exponents, with which a quantity can be huge.
	shortQuantity = regexp.MustCompile(`^[0-9.]{1,12}([mkMG]|[KMG]i)?$`)
)

func scalar(text string) string {
	if plainScalar.MatchString(text) {
		return text
	}
	return quote(text)
}

// inUnits writes a Kubernetes quantity as a number, and leaves other text alone.
func inUnits(text string, unit float64) string {
	if !shortQuantity.MatchString(text) {
		return text
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil {
		return text
	}
	return strconv.FormatFloat(float64(quantity.MilliValue())/1000/unit, 'f', -1, 64)
}

func megabytes(text string) string {
	exact, err := strconv.ParseFloat(inUnits(text, 1<<20), 64)
	if err != nil {
		return text
	}
	return strconv.FormatFloat(math.Ceil(exact), 'f', 0, 64)
}
