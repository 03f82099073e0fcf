package api

import (
	"reflect"
	"strings"
)

// These are the parts of OpenAPI 3.0 that describe the routes.
type (
	document struct {
		OpenAPI    string                          `json:"openapi"`
		Info       info                            `json:"info"`
		Servers    []location                      `json:"servers"`
		Paths      map[string]map[string]operation `json:"paths"`
		Components components                      `json:"components"`
	}
	components struct {
		Schemas schemas `json:"schemas"`
	}
	info struct {
		Title       string `json:"title"`
		Description string `json:"description"`
		Version     string `json:"version"`
	}
	location struct {
		URL string `json:"url"`
	}
	operation struct {
		ID         string           `json:"operationId"`
		Summary    string           `json:"summary"`
		Parameters []parameter      `json:"parameters"`
		Body       *body            `json:"requestBody,omitempty"`
		Responses  map[string]*body `json:"responses"`
	}
	parameter struct {
		Name        string `json:"name,omitempty"`
		In          string `json:"in,omitempty"`
		Description string `json:"description,omitempty"`
		Schema      schema `json:"schema"`
	}
	body struct {
		Description string               `json:"description"`
		Headers     map[string]parameter `json:"headers,omitempty"`
		Content     map[string]parameter `json:"content"`
	}
)

func describe(commands []Command, version string) document {
	d := document{
		OpenAPI:    "3.0.3",
		Info:       info{Title: "edgesync", Description: "The commands that read the log. None changes anything.", Version: version},
		Servers:    []location{{"."}},
		Paths:      map[string]map[string]operation{},
		Components: components{schemas{}},
	}
	for i := range commands {
		c := &commands[i]
		d.Paths["/"+c.Name] = map[string]operation{strings.ToLower(c.method()): c.operation(d.Components.Schemas)}
	}
	return d
}

func (c *Command) operation(named schemas) operation {
	text := schema{Type: "string"}
	failed := map[string]parameter{"application/json": {Schema: named.of(reflect.TypeFor[problem]())}}
	op := operation{ID: c.Name, Summary: c.Summary, Responses: map[string]*body{
		"200": {
			Description: `What "edgesync ` + c.Name + ` -o json" prints`,
			Headers: map[string]parameter{
				exitCodeHeader: {Description: "2 if the command has found differences, else 0", Schema: schema{Type: "integer"}},
				noteHeader:     {Description: "A line that qualifies the answer, such as that the log may have missed a change", Schema: text},
			},
			Content: map[string]parameter{c.mediaType(""): {Schema: named.anyOf(c.Prints)}},
		},
		"422": {Description: "The command has failed", Content: failed},
		"503": {Description: "The request's time ran out; ask again", Content: failed},
	}}
	if c.ReadsFile {
		op.Body = &body{Description: "The command's file", Content: map[string]parameter{"application/yaml": {Schema: text}}}
	}
	if c.Argument != "" {
		op.Parameters = append(op.Parameters, parameter{Name: c.Argument, In: "query", Description: "the command's argument", Schema: text})
	}
	for _, f := range c.Flags {
		p := parameter{Name: f.Name, In: "query", Description: f.Usage, Schema: text}
		if f.IsSwitch {
			p.Schema.Type = "boolean"
		}
		op.Parameters = append(op.Parameters, p)
	}
	return op
}
