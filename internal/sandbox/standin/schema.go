package standin

import (
	"encoding/json"
	"regexp"
)

type kind int

const (
	kindString kind = iota
	kindBool
	kindInt
	kindFloat
	kindArray
	kindMap
	kindObject
)

// A schema describes one JSON value of a pool, as Edge-LB's swagger does.
type schema struct {
	kind   kind
	fields fields  // of an object
	item   *schema // of an array or a map

	fallback  any  // the decoded JSON that stands in for an absent value
	keepsZero bool // "", 0 and false are stored instead of dropped
	needed    bool
	enum      []string
	pattern   *regexp.Regexp
	least     int // of a number, or of an array's length
	most      int // of an array's length
}

type fields map[string]schema

func (s schema) or(fallback any) schema { s.fallback = fallback; return s }
func (s schema) nullable() schema       { s.keepsZero = true; return s }
func (s schema) required() schema       { s.needed = true; return s }
func (s schema) atLeast(n int) schema   { s.least = n; return s }
func (s schema) atMost(n int) schema    { s.most = n; return s }

// filled makes an absent array or object an empty one, defaults included.
func (s schema) filled() schema {
	if s.kind == kindArray {
		return s.or([]any{})
	}
	return s.or(map[string]any{})
}

func object(f fields) schema        { return schema{kind: kindObject, fields: f} }
func array(item schema) schema      { return schema{kind: kindArray, item: &item} }
func oneOf(values ...string) schema { return schema{kind: kindString, enum: values} }
func integer(fallback string) schema {
	return schema{kind: kindInt, fallback: json.Number(fallback)}
}

var (
	text      = schema{kind: kindString}
	flag      = schema{kind: kindBool}
	whole     = schema{kind: kindInt}
	fraction  = schema{kind: kindFloat}
	textMap   = schema{kind: kindMap, item: &text}
	onFlag    = flag.nullable().or(true)
	protocols = oneOf(protoHTTP, protoHTTPS, protoTCP, protoTLS)
)

var poolSchema = object(fields{
	"apiVersion":           oneOf("V1", "V2").or("V2"),
	"name":                 text,
	"namespace":            text.nullable().or(defaultNamespace),
	"type":                 oneOf("static", "template-static", "template-dynamic").or("static"),
	"role":                 text.or("slave_public"),
	"count":                integer("1").nullable(),
	"constraints":          text.nullable().or("hostname:UNIQUE"),
	"cpus":                 fraction.or(json.Number("0.9")),
	"cpusAdminOverhead":    fraction.or(json.Number("0.1")),
	"mem":                  integer("992"),
	"memAdminOverhead":     integer("32"),
	"disk":                 integer("256"),
	"packageName":          text.or("edgelb-pool"),
	"packageVersion":       text.or(Version),
	"principal":            text.nullable(),
	"secretName":           text.nullable(),
	"ports":                array(whole).filled(),
	"secrets":              array(object(fields{"secret": text, "file": text})).filled(),
	"environmentVariables": textMap,
	"autoCertificate":      flag,
	"virtualNetworks":      array(object(fields{"name": text, "labels": textMap})).filled(),

	"poolHealthcheckGracePeriod": integer("180").atLeast(1),
	"poolHealthcheckInterval":    integer("12").atLeast(1),
	"poolHealthcheckMaxFail":     integer("5").atLeast(1),
	"poolHealthcheckTimeout":     integer("60").atLeast(2),

	"cloudProvider": object(fields{"aws": object(fields{"elbs": array(elbSchema).atLeast(1)})}),
	"haproxy": object(fields{
		"stats": object(fields{
			"bindAddress": text.or(anyAddress),
			"bindPort":    integer("9090").nullable(),
		}).filled(),
		"frontends": array(frontendSchema).filled(),
		"backends":  array(backendSchema).filled(),
	}).filled(),
})

var elbSchema = object(fields{
	"name":                text.required(),
	"type":                oneOf("NLB").required(),
	"internal":            flag.nullable(),
	"arn":                 text,
	"subnets":             array(text),
	"elasticIPs":          array(text),
	"deletionProtection":  flag,
	"accessLogS3Location": text,
	"tags":                array(object(fields{"key": text, "value": text})).atLeast(1).atMost(30),
	"listeners": array(object(fields{
		"port":         whole,
		"linkFrontend": text,
		"protocol":     oneOf(protoTCP, protoTLS),
		"tls":          object(fields{"policy": text, "certificates": array(text)}),
	})).required().atLeast(1),
})

var frontendSchema = object(fields{
	"name":         {kind: kindString, pattern: regexp.MustCompile(`^[a-zA-Z0-9:_.-]*$`)},
	"bindAddress":  text.or(anyAddress),
	"bindPort":     integer("0").nullable(),
	"bindModifier": text,
	"protocol":     protocols,
	"certificates": array(text).filled(),
	"miscStrs":     array(text).filled(),
	"redirectToHttps": object(fields{
		"except": array(object(fields{"host": text, "pathBeg": text})).filled(),
	}),
	"linkBackend": object(fields{
		"defaultBackend": text,
		"map": array(object(fields{
			"backend": text,
			"hostEq":  text, "hostReg": text,
			"pathBeg": text, "pathEnd": text, "pathReg": text,
		})).filled(),
	}).filled(),
})

var backendSchema = object(fields{
	"name":     text,
	"protocol": protocols,
	"balance":  text.or("roundrobin"),
	"miscStrs": array(text).filled(),
	"services": array(serviceSchema).filled(),
	"customCheck": object(fields{
		"httpchk": flag, "httpchkMiscStr": text, "sslHelloChk": flag, "miscStr": text,
	}),
	"rewriteHttp": object(fields{
		"host":   text,
		"path":   object(fields{"fromPath": text.nullable().or(""), "toPath": text.nullable().or("")}),
		"sticky": object(fields{"enabled": onFlag, "customStr": text}),
		"request": object(fields{
			"forwardfor":                onFlag,
			"xForwardedPort":            onFlag,
			"xForwardedProtoHttpsIfTls": onFlag,
			"setHostHeader":             onFlag,
			"rewritePath":               onFlag,
		}).filled(),
		"response": object(fields{"rewriteLocation": onFlag}).filled(),
	}).filled(),
})

var serviceSchema = object(fields{
	"marathon": object(fields{
		"serviceID": text, "serviceIDPattern": text,
		"containerName": text, "containerNamePattern": text,
	}).filled(),
	"mesos": object(fields{
		"frameworkName": text, "frameworkNamePattern": text,
		"frameworkID": text, "frameworkIDPattern": text,
		"taskName": text, "taskNamePattern": text,
		"taskID": text, "taskIDPattern": text,
	}).filled(),
	"endpoint": object(fields{
		"type":     oneOf("AUTO_IP", "AGENT_IP", endpointContainer, endpointAddress).or("AUTO_IP"),
		"port":     integer("-1"),
		"portName": text,
		"allPorts": flag,
		"address":  text,
		"miscStr":  text,
		"check":    object(fields{"enabled": onFlag, "customStr": text}).filled(),
	}).filled(),
})
