package events

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	fastjson "github.com/go-json-experiment/json/v1"
)

// Encode returns the event as one line of JSON, without the line's end.
// Characters that do not print are escaped, so the line can be shown as it is.
func Encode(e *Event) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(e); err != nil {
		return nil, fmt.Errorf("encode %s event: %w", e.Type, err)
	}
	text := bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
	if isASCII(text) || !bytes.ContainsFunc(text, unprintable) {
		return text, nil
	}
	var escaped []byte
	for _, r := range string(text) {
		if !unprintable(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped, nil
}

// isASCII reports whether no byte is above the tilde.
func isASCII(text []byte) bool {
	for _, c := range text {
		if c > '~' {
			return false
		}
	}
	return true
}

// unprintable reports whether JSON allows a character that does not print.
func unprintable(r rune) bool { return r > '~' && (r == utf8.RuneError || !unicode.IsGraphic(r)) }

// Decode reads what [Encode] wrote. An event of a known type comes back with
// the fields that its type promises, or not at all.
func Decode(data []byte) (Event, error) {
	var e Event
	// This is the encoding/json of Go 1.27, which decodes a record in under half
	// the time of Go 1.26's. Once go.mod asks for 1.27, use the standard library.
	if err := fastjson.Unmarshal(data, &e); err != nil {
		return Event{}, fmt.Errorf("decode event: %w", err)
	}
	return e, e.Validate()
}

// Validate checks that the event has the fields that its type promises.
func (e *Event) Validate() error {
	complete := e.Type != ""
	switch e.Type {
	case SettingsChanged:
		complete = e.Settings != nil
	case ObjectAdded, ObjectChanged:
		complete = e.Object != nil && e.Object.hasSpec()
	case ObjectDeleted, ObjectReleased, MoveArrived, MoveDrained, TaintLifted:
		complete = e.Object != nil
	case PoolsUnread:
		complete = e.APIVersion != ""
	case PoolObserved, PoolRecorded:
		complete = e.Pool != "" && e.Live != nil
	case WriteIntended:
		complete = e.Pool != "" && e.Intent != nil
	case WriteSettled:
		complete = e.Pool != "" && e.Outcome != nil && e.Live != nil
	case PoolAddressed:
		complete = e.Pool != "" && e.Addresses != nil
	case PoolChecked:
		complete = e.Pool != "" && e.Findings != nil
	case SecretUploading, SecretCompared, SecretForgotten:
		complete = e.Pool != "" && e.Stored != nil
	case RolloutChecked:
		complete = e.Pool != "" && e.Rollout != nil
	case HealthChanged:
		complete = e.Pool != ""
	case OwnerTainted:
		complete = e.Object != nil && e.Taint != nil
	case OperatorDecided:
		complete = e.Decision != nil && (!e.Decision.Verb.SetsPin() || e.Decision.Pin != nil)
	case ObjectAttributed:
		complete = e.Object != nil && e.Attribution != nil && len(e.Attribution.Requests) > 0
	case LogCompacted:
		complete = e.Checkpoint != nil
	case CheckBreached, CheckRestored:
		complete = e.Pool != ""
	case BackendProbed:
		complete = e.Object != nil && e.Probe != nil
	}
	if !complete {
		return fmt.Errorf("event of type %q lacks a field that it needs", e.Type)
	}
	return nil
}

func (o *Object) hasSpec() bool {
	switch o.Kind {
	case KindIngress:
		return o.Ingress != nil
	case KindService:
		return o.Service != nil
	case KindIngressClass:
		return o.Class != nil
	case KindSecret:
		return o.Secret != nil
	case KindStatefulSet:
		return o.StatefulSet != nil
	}
	return true
}
