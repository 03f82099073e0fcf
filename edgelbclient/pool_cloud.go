package edgelbclient

// CloudProvider holds the cloud load balancers in front of a pool.
type CloudProvider struct {
	origin
	AWS CloudAWS `json:"aws"`
}

// CloudAWS holds the load balancers on Amazon Web Services.
type CloudAWS struct {
	origin
	ELBs []CloudBalancer `json:"elbs"`
}

// CloudBalancer is one cloud load balancer.
type CloudBalancer struct {
	origin
	Name                string          `json:"name"`
	Type                string          `json:"type"`
	Internal            *bool           `json:"internal" default:"true"`
	ARN                 string          `json:"arn"`
	Subnets             []string        `json:"subnets"`
	ElasticIPs          []string        `json:"elasticIPs"`
	DeletionProtection  bool            `json:"deletionProtection"`
	AccessLogS3Location string          `json:"accessLogS3Location"`
	Tags                []CloudTag      `json:"tags"`
	Listeners           []CloudListener `json:"listeners"`
}

// Equal compares as [Pool.Equal] does.
func (b *CloudBalancer) Equal(o *CloudBalancer) bool {
	return equivalent(b, o)
}

// CloudTag is a tag on a cloud load balancer.
type CloudTag struct {
	origin
	Key   string `json:"key"`
	Value string `json:"value"`
}

// CloudListener forwards a port of a cloud load balancer to a frontend.
type CloudListener struct {
	origin
	Port         int      `json:"port"`
	LinkFrontend string   `json:"linkFrontend"`
	Protocol     Protocol `json:"protocol" default:"TCP"`
	TLS          CloudTLS `json:"tls"`
}

// CloudTLS says how a listener terminates TLS.
type CloudTLS struct {
	origin
	Policy       string   `json:"policy"`
	Certificates []string `json:"certificates"`
}
