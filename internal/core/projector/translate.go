package projector

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/model"
)

// translation is what one object asks of its pool, and what is wrong with it.
type translation struct {
	model.Owner
	problems []events.Problem
	// version is empty until it is asked for.
	version string
	// faults say why it is invalid. Unlike problems, they omit the consequences.
	faults []string
	// breaches say what the tenant policy refuses.
	breaches []string
	// set is the StatefulSet whose pods have ports of their own, if any have.
	set *events.Object
	// lacking are the companions whose node ports it is waiting for.
	lacking []events.Ref
	// ofCanaries has the problems that it finds with each of its canaries.
	ofCanaries map[events.Ref]*translation
}

// maxProblems bounds an object's problems of one reason. Each becomes an Event.
const maxProblems = 50

func (t *translation) warn(reason model.Reason, format string, args ...any) {
	told := 0
	for _, p := range t.problems {
		if model.Reason(p.Reason) == reason {
			told++
		}
	}
	switch {
	case told < maxProblems:
		t.problems = append(t.problems, reason.Problem(t.Ref, format, args...))
	case told == maxProblems:
		t.problems = append(t.problems, reason.Problem(t.Ref, "there are more problems of this kind than the %d that are told; mend those first", maxProblems))
	}
}

// refuse makes the owner invalid. Translation goes on, so that every fault is
// told at once.
func (t *translation) refuse(format string, args ...any) {
	fault := fmt.Sprintf(format, args...)
	t.faults = append(t.faults, fault)
	t.State = model.Kept
	t.warn(model.TranslationError, "%s (meanwhile its entries in Edge-LB stay as they are)", fault)
}

// translate returns the translation of an owner that is present.
func (s *State) translate(o *owner) *translation { return s.withinQuota(o, s.request(o)) }

// request is translate with no regard to what other owners ask for.
func (s *State) request(o *owner) *translation {
	if o.translation != nil {
		return o.translation
	}
	if o.isCanary() {
		o.translation = translateCanary(o)
		return o.translation
	}
	c := *o.config
	t := &translation{Owner: model.Owner{Ref: o.Ref, State: model.Active, Created: o.object.Created, Spec: c.Spec}}
	t.Traffic, t.Guards = ownerFeatures(c.Traffic), c.Guards
	t.Restricted, t.Sources = c.Restricted, c.Sources
	t.Retain = c.Retain
	createdOnce := c.Creation == model.Once && o.Served
	if c.Creation == model.Never || createdOnce {
		t.NoCreate = c.Creation
	}
	imports := len(c.Import.Frontends)+len(c.Import.Backends) > 0
	if imports && s.settings.AllowImport {
		t.Import = c.Import
	} else if imports {
		t.refuse("%s needs the operator's consent; have edgesync run with --allow-import, or remove the annotation", annotation.ImportKey)
	}
	if o.configErr != nil {
		t.refuse("%v", o.configErr)
	}
	for _, warning := range c.Warnings {
		t.warn(model.AnnotationWarning, "%s", warning)
	}
	if c.Spec.Cloud != "" && c.Pool != "" && !strings.HasPrefix(c.Pool, model.CloudPrefix) {
		t.warn(model.AnnotationWarning, "pool name %q is not used: with a cloud configuration it must start with %q, "+
			"so edgesync chooses the pool", c.Pool, model.CloudPrefix)
	}

	kindOf(o.Ref).translate(s, t, o)
	s.reviewAnnotations(t, o.object, c)
	t.reviewTraffic(o.object, c)
	s.applyPolicy(t, o)

	if c.Paused {
		t.Paused = true
		t.State = model.Kept
		t.warn(model.TranslationPaused, "its entries in Edge-LB and its status stay as they are; "+
			"remove the annotation %s to go on", annotation.PausedKey)
	}
	o.translation = t
	return t
}

// ownerFeatures returns the settings that hold for all of an owner's backends, or
// nil if there are none.
func ownerFeatures(settings feature.Settings) *feature.Settings {
	settings.Balance = "" // each backend has its own
	if reflect.ValueOf(settings).IsZero() {
		return nil
	}
	return new(settings)
}
