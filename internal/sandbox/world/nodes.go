package world

import (
	"errors"
	"fmt"

	"github.com/edgesync/edgesync/internal/sandbox/nodes"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

// startNodes starts the nodes, and returns the Mesos tasks that stand for them.
func (w *World) startNodes() ([]standin.Task, error) {
	var tasks []standin.Task
	for i := range max(1, w.opts.Nodes) {
		node, err := nodes.Start()
		if err != nil {
			return nil, err
		}
		w.Nodes = append(w.Nodes, node)
		tasks = append(tasks, w.nodeTask(i))
	}
	w.Node = w.Nodes[0]
	return tasks, nil
}

func (w *World) nodeTask(i int) standin.Task {
	return standin.Task{Framework: w.opts.Framework, Name: fmt.Sprintf("kube-node-%d-kubelet", i), IP: w.Nodes[i].IP()}
}

// NodeTask returns the Mesos task that stands for the first node. A caller of
// the stand-in's SetTasks has to include it.
func (w *World) NodeTask() standin.Task { return w.nodeTask(0) }

func (w *World) setNodePorts(labels map[int]string) {
	var err error
	for _, node := range w.Nodes {
		err = errors.Join(err, node.Set(labels))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.nodeErr = err
}

// NodeError says which of the current node ports could not be opened, if any.
func (w *World) NodeError() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.nodeErr
}
