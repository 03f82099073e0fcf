package standin

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// A Task is a running Mesos task that backends can select. Two tasks with one
// IP and port in one backend make HAProxy refuse the pool, as on a cluster.
type Task struct {
	Framework, FrameworkID string
	Name, ID               string
	// ServiceID and Container are set for a Marathon app or pod.
	ServiceID, Container string
	// IP must be a loopback address. It serves for every endpoint type.
	IP    string
	Ports map[string]int
}

// SetTasks replaces the task table, and reloads the pools whose servers change.
// It changes nothing if a task's IP is not a loopback one.
func (s *Server) SetTasks(tasks []Task) error {
	tasks, err := checkedTasks(tasks)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opts.Tasks = tasks
	for p := range s.schedulers {
		p.changed()
	}
	return nil
}

func checkedTasks(tasks []Task) ([]Task, error) {
	tasks = slices.Clone(tasks)
	for i, t := range tasks {
		if !isLoopbackIP(t.IP) {
			return nil, fmt.Errorf("task %q: IP %q is not a loopback address", t.Name, t.IP)
		}
		tasks[i].Ports = maps.Clone(t.Ports)
	}
	return tasks, nil
}

func checkedHosts(hosts map[string]string) (map[string]string, error) {
	for name, target := range hosts {
		if !isLoopback(target) {
			return nil, fmt.Errorf("host %q: %q is not a loopback address", name, target)
		}
	}
	return maps.Clone(hosts), nil
}

func isLoopbackIP(s string) bool {
	ip, err := netip.ParseAddr(s)
	return err == nil && ip.Is4() && ip.IsLoopback()
}

// isLoopback takes a literal IPv4 address, with or without a port.
func isLoopback(s string) bool {
	if addr, err := netip.ParseAddrPort(s); err == nil {
		s = addr.Addr().String()
	}
	return isLoopbackIP(s)
}

// A server is one target of a backend.
type server struct {
	kind, host string
	port       int
	endpoint   endpoint
}

func (s server) name() string { return fmt.Sprintf("%s_%s_%d", s.kind, s.host, s.port) }

// A taskTable selects servers. It compiles each pattern once.
type taskTable struct {
	tasks    []Task
	patterns map[string]*regexp.Regexp
}

// servers returns a backend's servers in Edge-LB's order, repeats included.
func (t *taskTable) servers(b *backend) []server {
	var servers []server
	for _, svc := range b.Services {
		e := svc.Endpoint
		if e.Type == endpointAddress {
			if e.Port > 0 {
				servers = append(servers, server{"address", e.Address, e.Port, e})
			}
			continue
		}
		kind := "agentip"
		if e.Type == endpointContainer {
			kind = "containerip"
		}
		for _, task := range t.tasks {
			if t.selects(&svc, task) {
				for _, port := range e.portsOf(task) {
					servers = append(servers, server{kind, task.IP, port, e})
				}
			}
		}
	}
	slices.SortStableFunc(servers, func(a, b server) int {
		return cmp.Or(strings.Compare(a.kind, b.kind), strings.Compare(a.host, b.host), a.port-b.port)
	})
	return servers
}

func (t *taskTable) selects(svc *service, task Task) bool {
	app, m := svc.Marathon, svc.Mesos
	return t.matches(task.ServiceID, app.ServiceID, app.ServiceIDPattern) &&
		t.matches(task.Container, app.ContainerName, app.ContainerNamePattern) &&
		t.matches(task.Framework, m.FrameworkName, m.FrameworkNamePattern) &&
		t.matches(task.FrameworkID, m.FrameworkID, m.FrameworkIDPattern) &&
		t.matches(task.Name, m.TaskName, m.TaskNamePattern) &&
		t.matches(task.ID, m.TaskID, m.TaskIDPattern)
}

// matches applies one selector. Nothing anchors its pattern.
func (t *taskTable) matches(value, exact, pattern string) bool {
	if exact != "" && exact != value {
		return false
	}
	if pattern == "" {
		return true
	}
	if t.patterns[pattern] == nil {
		t.patterns[pattern] = regexp.MustCompile(pattern) // validated on the way in
	}
	return value != "" && t.patterns[pattern].MatchString(value)
}

func (e endpoint) portsOf(task Task) []int {
	if e.Port > 0 {
		return []int{e.Port}
	}
	if e.AllPorts {
		return slices.Collect(maps.Values(task.Ports))
	}
	if port, ok := task.Ports[e.PortName]; ok {
		return []int{port}
	}
	return nil
}
