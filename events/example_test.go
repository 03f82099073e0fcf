package events_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/edgesync/edgesync/events"
)

// Read the output of "edgesync log -o json", a later release's included.
func ExampleDecode() {
	const output = `{"seq":7,"type":"object.deleted","object":{"kind":"Ingress","namespace":"shop","name":"web"}}
{"seq":8,"type":"something.new","colour":"green"}
{"seq":9,"type":"pool.failing","pool":"public","reason":"Edge-LB is down"}`

	for line := range strings.Lines(output) {
		e, err := events.Decode([]byte(line))
		if err != nil {
			log.Panic(err)
		}
		switch e.Type {
		case events.ObjectDeleted:
			fmt.Println(e.Seq, e.Object.Name, "is gone")
		case events.PoolFailing:
			fmt.Println(e.Seq, e.Pool, "fails:", e.Reason)
		}
	}
	// Output:
	// 7 web is gone
	// 9 public fails: Edge-LB is down
}

// A pool's versions are logged as one whole text and differences from it.
func ExampleExpand() {
	const first, second = `{"name":"web","count":1}`, `{"name":"web","count":2}`
	whole := events.Whole(first) // logged as event 1
	difference := events.Difference(1, first, second)

	fmt.Println(events.Expand(whole, difference))
	// Output: {"name":"web","count":2} <nil>
}
