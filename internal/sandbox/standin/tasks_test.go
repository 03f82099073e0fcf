package standin

import (
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTasksAndHostsMustBeLoopbackIPs(t *testing.T) {
	for _, address := range []string{"", "localhost", netip.IPv4Unspecified().String()} {
		if _, err := checkedTasks([]Task{{IP: address}}); err == nil {
			t.Errorf("a task on %q was taken", address)
		}
		if _, err := checkedHosts(map[string]string{"x": address}); err == nil {
			t.Errorf("a host on %q was taken", address)
		}
	}
}

func TestSelectors(t *testing.T) {
	table := &taskTable{patterns: map[string]*regexp.Regexp{}, tasks: []Task{
		{Framework: "k8s", FrameworkID: "f1", Name: "kube-node-1", ID: "t1", IP: "127.0.0.2"},
		{Framework: "k8s", FrameworkID: "f1", Name: "kube-node-0", ID: "t0", IP: "127.0.0.1"},
		{Framework: "k8s-2", Name: "kube-node-0", IP: "127.0.0.3"},
		{Framework: "marathon", Name: "app", ServiceID: "/app", Container: "c", IP: "127.0.0.4", Ports: map[string]int{"web": 2, "admin": 1}},
	}}
	for selector, want := range map[string]string{
		`"mesos":{"frameworkName":"k8s","taskNamePattern":"node"},"endpoint":{"type":"CONTAINER_IP","port":9}`: "containerip_127.0.0.1_9 containerip_127.0.0.2_9",
		`"mesos":{"frameworkNamePattern":"^k8s","taskName":"kube-node-0"},"endpoint":{"port":9}`:               "agentip_127.0.0.1_9 agentip_127.0.0.3_9",
		`"mesos":{"frameworkID":"f1","taskIDPattern":"1$"},"endpoint":{"port":9}`:                              "agentip_127.0.0.2_9",
		`"marathon":{"serviceID":"/app"},"endpoint":{"portName":"web"}`:                                        "agentip_127.0.0.4_2",
		`"marathon":{"serviceID":"/app"},"endpoint":{"portName":"web","port":9}`:                               "agentip_127.0.0.4_9",
		`"marathon":{"serviceIDPattern":".*"},"endpoint":{"allPorts":true}`:                                    "agentip_127.0.0.4_1 agentip_127.0.0.4_2",
		`"marathon":{"serviceID":"/app"},"endpoint":{"portName":"none"}`:                                       "",
		`"marathon":{"serviceID":"/app","containerName":"other"},"endpoint":{"port":9}`:                        "",
	} {
		sub, err := decode([]byte(poolJSON("", "", `{"services":[{`+selector+`}]}`)))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, s := range table.servers(&sub.sent.HAProxy.Backends[0]) {
			got = append(got, s.name())
		}
		if diff := cmp.Diff(want, strings.Join(got, " ")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", selector, diff)
		}
	}
}
