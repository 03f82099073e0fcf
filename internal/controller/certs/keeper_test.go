package certs

import (
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/plan"
)

func TestUploadOfAnEarlierTermIsNotReliedOn(t *testing.T) {
	k := &Keeper{uploaded: map[string]time.Time{}, failures: map[string]failure{}}
	next := &plan.Plan{Action: events.Update, Uploads: []plan.StoredCertificate{{Path: "pools/edge/shop"}}}
	k.remember("pools/edge/shop", nil)
	if k.Prepare("edge", next, nil, true) != nil {
		t.Fatal("what has just been uploaded is uploaded again")
	}
	k.Forget()
	if k.Prepare("edge", next, nil, true) == nil {
		t.Error("a write may name a secret that another leader has deleted")
	}
}
