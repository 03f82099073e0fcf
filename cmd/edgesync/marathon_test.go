package main

import (
	"os"
	"testing"

	"github.com/tidwall/gjson"
)

// Marathon refuses to change the resources of an app with a persistent volume.
func TestMarathonAppStartsWithMemoryToSpare(t *testing.T) {
	app, err := os.ReadFile("../../deploy/marathon/edgesync.json")
	if err != nil {
		t.Fatal(err)
	}
	if mem := gjson.GetBytes(app, "mem").Int(); mem < 1024 {
		t.Errorf("the app has %d MiB, which cannot be raised later", mem)
	}
}
