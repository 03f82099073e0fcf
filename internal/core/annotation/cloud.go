package annotation

import (
	"regexp"
	"slices"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// These types mirror Edge-LB's cloudProvider. Their fields are in alphabetical
// order, so that equal settings give equal text.
type (
	cloudProvider struct {
		AWS struct {
			ELBs []loadBalancer `json:"elbs,omitempty"`
		} `json:"aws"`
	}
	loadBalancer struct {
		AccessLog          string     `json:"accessLogS3Location,omitempty"`
		ARN                string     `json:"arn,omitempty"`
		DeletionProtection bool       `json:"deletionProtection,omitempty"`
		ElasticIPs         []string   `json:"elasticIPs,omitempty"`
		Internal           *bool      `json:"internal,omitempty"`
		Listeners          []listener `json:"listeners"`
		Name               string     `json:"name"`
		Subnets            []string   `json:"subnets,omitempty"`
		Tags               []tag      `json:"tags,omitempty"`
		Type               string     `json:"type"`
	}
	listener struct {
		LinkFrontend string       `json:"linkFrontend"`
		Port         int          `json:"port"`
		Protocol     string       `json:"protocol,omitempty"`
		TLS          *listenerTLS `json:"tls,omitempty"`
	}
	listenerTLS struct {
		Certificates []string `json:"certificates"`
		Policy       string   `json:"policy"`
	}
	tag struct {
		Key   string `json:"key"`
		Value string `json:"value,omitempty"`
	}
)

// Edge-LB's limits. Lengths are in characters.
const (
	maxCertificates = 25
	maxTags         = 30
	maxTagKey       = 127
	maxTagValue     = 255
)

var (
	cloudLevel = level{
		place: "at the top of cloudProviderConfiguration",
		keys:  []string{"aws"},
		hints: map[string]string{"cloudprovider": `give only what is inside it, starting with "aws"`},
	}
	awsLevel = level{
		place: "under aws",
		keys:  []string{"elbs"},
		hints: map[string]string{"elb": `Edge-LB would ignore it and make no load balancer; write "elbs", with a list as its value`},
	}
	loadBalancerLevel = level{
		place: "in an entry of aws.elbs",
		keys: []string{
			"name", "type", "listeners", "internal", "arn", "subnets", "elasticIPs",
			"deletionProtection", "accessLogS3Location", "tags",
		},
	}
	listenerLevel = level{place: "in an entry of listeners", keys: []string{"port", "linkFrontend", "protocol", "tls"}}
	tlsLevel      = level{place: "under a listener's tls", keys: []string{"policy", "certificates"}}
	tagLevel      = level{place: "in an entry of tags", keys: []string{"key", "value"}}

	cloudLevels = []level{cloudLevel, awsLevel, loadBalancerLevel, listenerLevel, tlsLevel, tagLevel}

	frontendName = regexp.MustCompile(`^[a-zA-Z0-9:_.-]+$`)
)

// cloud returns the configuration in the form of model.PoolSpec.Cloud, or "" if
// it is absent or has any fault.
func cloud(v value) string {
	if v.absent() {
		return ""
	}
	report := v.doc.report
	before := report.failures
	v.doc = &document{name: v.doc.name, report: report, levels: cloudLevels}
	root := v
	if v.is(yaml.ScalarNode) {
		// Lines are counted from the start of the string.
		inner := &document{name: v.where(), report: report, levels: cloudLevels}
		root = inner.open(v.node.Value)
		if root.absent() {
			return ""
		}
	}

	top, _ := root.mapping(cloudLevel)
	aws, _ := top.get("aws").mapping(awsLevel)
	var provider cloudProvider
	names := make(map[string]bool)
	for _, item := range aws.get("elbs").list() {
		lb := readLoadBalancer(item)
		if lb.Name != "" && names[lb.Name] {
			item.fail("another load balancer is named %s too; rename one", quote(lb.Name))
		}
		names[lb.Name] = true
		provider.AWS.ELBs = append(provider.AWS.ELBs, lb)
	}
	if report.failures > before {
		return ""
	}
	if len(provider.AWS.ELBs) == 0 {
		v.warn("lists no load balancer; add one to aws.elbs")
	}
	return compactJSON(provider)
}

func readLoadBalancer(v value) (lb loadBalancer) {
	m, ok := v.mapping(loadBalancerLevel)
	if !ok {
		return lb
	}
	lb.Name, _ = m.get("name").required(`"web"`).text()
	lb.Type, _ = m.get("type").required(`"NLB"`).oneOf("NLB")
	lb.ARN, _ = m.get("arn").text()
	lb.AccessLog, _ = m.get("accessLogS3Location").text()
	lb.DeletionProtection, _ = m.get("deletionProtection").boolean()
	if internal, ok := m.get("internal").boolean(); ok {
		lb.Internal = &internal
	}
	lb.Subnets = readStrings(m.get("subnets"))
	lb.ElasticIPs = readStrings(m.get("elasticIPs"))
	lb.Tags = readTags(m.get("tags"))

	ports := make(map[int]bool)
	for _, item := range m.get("listeners").required(`[{"port": 80, "linkFrontend": "NAME"}]`).list() {
		l := readListener(item)
		if l.Port != 0 && ports[l.Port] {
			item.fail("another listener has port %d too; change one", l.Port)
		}
		ports[l.Port] = true
		lb.Listeners = append(lb.Listeners, l)
	}
	return lb
}

func readListener(v value) (l listener) {
	m, ok := v.mapping(listenerLevel)
	if !ok {
		return l
	}
	l.Port, _ = m.get("port").required("80").port()
	link := m.get("linkFrontend").required(`"CLUSTER:NAMESPACE:SERVICE:PORT"`)
	l.LinkFrontend, ok = link.text()
	if ok && !frontendName.MatchString(l.LinkFrontend) {
		link.fail("%s cannot name a frontend; use letters, digits and :_.- with a dot for each / in the cluster's name", quote(l.LinkFrontend))
	}
	l.Protocol, _ = m.get("protocol").oneOf("TCP", "TLS")

	tls := m.get("tls")
	if l.Protocol == "TLS" {
		tls.required(`{"policy": "ELBSecurityPolicy-2016-08", "certificates": ["ARN"]}`)
	}
	l.TLS = readTLS(tls)
	if l.TLS != nil && l.Protocol != "TLS" {
		tls.warn(`has no effect on a TCP listener; set "protocol" to "TLS", or remove it`)
	}
	return l
}

func readTLS(v value) *listenerTLS {
	m, ok := v.mapping(tlsLevel)
	if !ok || v.absent() {
		return nil
	}
	policy, _ := m.get("policy").required(`"ELBSecurityPolicy-2016-08"`).text()
	list := m.get("certificates").required(`["ARN"]`)
	certificates := readStrings(list)
	if len(certificates) > maxCertificates {
		list.fail("has %d entries; keep at most %d", len(certificates), maxCertificates)
	}
	return &listenerTLS{Policy: policy, Certificates: certificates}
}

func readTags(v value) []tag {
	items := v.list()
	if len(items) > maxTags {
		v.fail("has %d entries; keep at most %d", len(items), maxTags)
		return nil
	}
	var tags []tag
	for _, item := range items {
		m, ok := item.mapping(tagLevel)
		if !ok {
			continue
		}
		var t tag
		t.Key, ok = m.get("key").required(`"team"`).text()
		t.Value, _ = m.get("value").text()
		if utf8.RuneCountInString(t.Key) > maxTagKey || utf8.RuneCountInString(t.Value) > maxTagValue {
			item.fail("is too long; keep the key to %d characters and the value to %d", maxTagKey, maxTagValue)
		}
		if ok && slices.ContainsFunc(tags, func(other tag) bool { return other.Key == t.Key }) {
			item.fail("another tag has the key %s too; keep one", quote(t.Key))
		}
		tags = append(tags, t)
	}
	return tags
}

func readStrings(v value) []string {
	var texts []string
	for _, item := range v.list() {
		if item.absent() {
			item.fail("is empty; remove it")
		} else if text, ok := item.text(); ok {
			texts = append(texts, text)
		}
	}
	return texts
}
