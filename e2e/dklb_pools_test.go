package e2e

import (
	"encoding/json"
	"fmt"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
)

// These helpers write the parts of a pool as dklb does. Names are given without
// the cluster's prefix.

const dklbPrefix = "dev.kubernetes01:"

func dklbUID(n int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", n) }

func withUID(i ingress, uid string) ingress {
	i.edit = func(obj *networkingv1.Ingress) { obj.UID = types.UID(uid) }
	return i
}

func dklbPool(name string, files, frontends []string, backends ...string) string {
	var secrets []string
	for _, file := range files {
		secrets = append(secrets, fmt.Sprintf(`{"secret":%[1]q,"file":%[1]q}`, file))
	}
	return fmt.Sprintf(`{"name":%q,"cpus":0.1,"mem":128,"secrets":[%s],"haproxy":{"stats":{"bindPort":0},"frontends":[%s],"backends":[%s]}}`,
		name, strings.Join(secrets, ","), strings.Join(frontends, ","), strings.Join(backends, ","))
}

// dklbFrontend speaks HTTPS if its name says so. extra is further JSON members,
// each with its comma.
func dklbFrontend(name string, port int, defaultBackend, extra string, rules ...string) string {
	if defaultBackend != "" {
		defaultBackend = dklbPrefix + defaultBackend
	}
	protocol := strings.ToUpper(name[strings.LastIndex(name, ":")+1:])
	return fmt.Sprintf(`{"name":%q,"bindPort":%d,"protocol":%q,%s"linkBackend":{"defaultBackend":%q,"map":[%s]}}`,
		dklbPrefix+name, port, protocol, extra, defaultBackend, strings.Join(rules, ","))
}

const dklbRedirect = `"redirectToHttps":{},`

func dklbCertificates(files ...string) string {
	return `"certificates":["$SECRETS/` + strings.Join(files, `","$SECRETS/`) + `"],`
}

func dklbRule(host, path, backend string) string {
	return fmt.Sprintf(`{"hostEq":%q,"pathReg":"^%s$","backend":%q}`, host, path, dklbPrefix+backend)
}

func dklbBackend(name string, nodePort int) string {
	return fmt.Sprintf(`{"name":%q,"protocol":"HTTP","balance":"leastconn",
		"rewriteHttp":{"request":{"setHostHeader":false,"rewritePath":false},"response":{"rewriteLocation":false}},
		"services":[{"mesos":{"frameworkName":"dev/kubernetes01","taskNamePattern":"^kube-node-.*$"},
			"endpoint":{"type":"CONTAINER_IP","port":%d}}]}`, dklbPrefix+name, nodePort)
}

// dklbTLSPool is the pool for a secured site.
func dklbTLSPool(pool, site string, to service, file string) string {
	backend := "shop:" + site + ":" + to.name + ":80"
	rule := dklbRule(site+".test", ".*", backend)
	return dklbPool(pool, []string{file}, []string{
		dklbFrontend("shop:"+site+":http", 80, "", "", rule),
		dklbFrontend("shop:"+site+":https", 443, "", dklbCertificates(file), rule),
	}, dklbBackend(backend, to.nodePort))
}

// secretsOf returns the paths of the secrets that a pool's document names.
func secretsOf(doc []byte) (paths []string) {
	var pool struct{ Secrets []struct{ Secret string } }
	if err := json.Unmarshal(doc, &pool); err != nil {
		panic(err)
	}
	for _, s := range pool.Secrets {
		paths = append(paths, s.Secret)
	}
	return paths
}
