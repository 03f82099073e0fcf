package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
)

// schema is as much of OpenAPI's as the description uses.
type schema struct {
	Ref                         string `json:"$ref"`
	Type                        string
	Nullable                    bool
	AnyOf                       []schema
	Items, AdditionalProperties *schema
	Properties                  map[string]schema
}

// check returns an error for a part of decoded JSON that the schema lacks.
func (s schema) check(named map[string]schema, value any) (err error) {
	switch {
	case s.Nullable && value == nil:
		return nil
	case s.Ref != "":
		return named[path.Base(s.Ref)].check(named, value)
	case len(s.AnyOf) > 0:
		for _, choice := range s.AnyOf {
			mismatch := choice.check(named, value)
			if mismatch == nil {
				return nil
			}
			err = errors.Join(err, mismatch)
		}
		return err
	}
	goType := map[string]string{
		"object": "map[string]interface {}", "array": "[]interface {}", "string": "string", "boolean": "bool", "integer": "float64", "number": "float64",
	}[s.Type]
	if fmt.Sprintf("%T", value) != goType {
		return fmt.Errorf("%.80v is described as %q", value, s.Type)
	}
	items, _ := value.([]any)
	for _, item := range items {
		err = errors.Join(err, s.Items.check(named, item))
	}
	members, _ := value.(map[string]any)
	for name, member := range members {
		property := s.Properties[name]
		if s.AdditionalProperties != nil {
			property = *s.AdditionalProperties
		}
		if mismatch := property.check(named, member); mismatch != nil {
			return fmt.Errorf("%s: %w", name, mismatch)
		}
	}
	return err
}

func TestOpenAPIDescribesEveryFieldOfTheAnswers(t *testing.T) {
	_, routes := servedStore(t)
	ask := func(method, url string) *httptest.ResponseRecorder {
		const checks = "checks: [{name: a, requests: shop.example, httpsOnly: true}]"
		w := httptest.NewRecorder()
		routes.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), method, "http://localhost/api/v1"+url, strings.NewReader(checks)))
		return w
	}
	var description struct {
		Components struct{ Schemas map[string]schema }
		Paths      map[string]map[string]struct {
			Responses map[string]struct {
				Content map[string]struct{ Schema schema }
			}
		}
	}
	if err := json.NewDecoder(ask("GET", "/openapi.json").Body).Decode(&description); err != nil {
		t.Fatal(err)
	}
	queries := map[string][]string{
		"/status": {"", "at=9"}, "/why": {"url=shop.example/"}, "/history": {"", "pool=web"}, "/show": {"pool=web"},
		"/diff": {"from=9", "pool=web&from=9"}, "/routes": {"since=1"}, "/impact": {"from=9"}, "/check": {"since=1"}, "/log": {""}, "/export": {""},
	}
	for route, operations := range description.Paths {
		if queries[route] == nil {
			t.Errorf("%s is not tried here", route)
		}
		for method, operation := range operations {
			for _, query := range queries[route] {
				w := ask(strings.ToUpper(method), route+"?"+query)
				described := operation.Responses["200"].Content[w.Header().Get("Content-Type")].Schema
				for answers := json.NewDecoder(w.Body); answers.More(); {
					var answer any
					if err := answers.Decode(&answer); err != nil {
						t.Fatal(err)
					}
					if err := described.check(description.Components.Schemas, answer); err != nil {
						t.Errorf("%s?%s: %v", route, query, err)
						break
					}
				}
			}
		}
	}
}
