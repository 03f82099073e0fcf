package standin

import (
	"encoding/json"
	"fmt"
	"net/http"
)

func (s *Server) newRoutes() *http.ServeMux {
	type methods = map[string]func(*call) reply
	const get, post, put, del = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete
	fixed := func(body string) methods {
		return methods{get: func(*call) reply { return textReply(http.StatusOK, body) }}
	}
	mux := http.NewServeMux()
	for pattern, rt := range map[string]route{
		"/":              {},
		"/ping":          {media: mediaText, methods: fixed("pong")},
		"/version":       {media: mediaText, methods: fixed(Version)},
		"/config":        {media: mediaJSON, methods: methods{get: s.listContainers}},
		"/pools/{name}":  {media: mediaJSON, methods: methods{get: s.readContainer}},
		"/v2/config":     {media: mediaJSON, methods: methods{get: s.readConfig}},
		"/v2/lbtemplate": {media: mediaText, methods: fixed(defaultTemplate)},
		"/v2/pools":      {media: mediaJSON, writes: true, methods: methods{get: s.listPools, post: s.createPool}},
		"/v2/pools/{name}": {media: mediaJSON, writes: true, methods: methods{
			get: s.readPool, put: s.updatePool, del: s.deletePool,
		}},
		"/v2/pools/{name}/metadata": {media: mediaJSON, methods: methods{get: s.readMetadata}},
		"/v2/pools/{name}/lbconfig": {media: mediaText, methods: methods{get: s.readLBConfig}},
		"/v2/pools/{name}/lbtemplate": {media: mediaText, methods: methods{
			get: s.readTemplate, put: s.updateTemplate, del: s.resetTemplate,
		}},
	} {
		rt.server = s
		mux.Handle(pattern, rt)
	}
	return mux
}

func noSuchPool(name string) *apiError {
	return errorf(http.StatusNotFound, "there is no pool %q", name)
}

func noSuchPoolText(name string) reply {
	return textReply(http.StatusNotFound, noSuchPool(name).message)
}

func (s *Server) v2Pools() []json.RawMessage {
	docs := []json.RawMessage{}
	for _, p := range s.snapshots() {
		if p.doc != nil {
			docs = append(docs, p.stored)
		}
	}
	return docs
}

func (s *Server) listPools(*call) reply { return jsonReply(http.StatusOK, s.v2Pools()) }

func (s *Server) readConfig(*call) reply {
	return jsonReply(http.StatusOK, map[string][]json.RawMessage{"pools": s.v2Pools()})
}

func (s *Server) readPool(c *call) reply {
	p, _ := s.snapshot(c.name)
	if p.doc == nil {
		return noSuchPool(c.name).reply()
	}
	return encodedReply(p.stored)
}

// A container holds a pool of either API version.
type container struct {
	APIVersion string          `json:"apiVersion"`
	Name       string          `json:"name"`
	Namespace  string          `json:"namespace"`
	V1         json.RawMessage `json:"v1,omitempty"`
	V2         json.RawMessage `json:"v2,omitempty"`
}

func (p *pool) container() container {
	if p.doc == nil {
		return container{APIVersion: "V1", Name: p.name, Namespace: p.namespace(), V1: p.stored}
	}
	return container{APIVersion: "V2", Name: p.name, Namespace: p.namespace(), V2: p.stored}
}

func (s *Server) listContainers(*call) reply {
	containers := []container{}
	for _, p := range s.snapshots() {
		containers = append(containers, p.container())
	}
	return jsonReply(http.StatusOK, map[string][]container{"pools": containers})
}

func (s *Server) readContainer(c *call) reply {
	p, ok := s.snapshot(c.name)
	if !ok {
		return noSuchPool(c.name).reply()
	}
	return jsonReply(http.StatusOK, p.container())
}

// readLBConfig gives what was last rendered, which lags behind a write and
// says nothing of whether HAProxy took it.
func (s *Server) readLBConfig(c *call) reply {
	p, _ := s.snapshot(c.name)
	switch {
	case p.doc == nil:
		return noSuchPoolText(c.name)
	case p.outcome.rendered == "":
		return textReply(http.StatusNotFound, fmt.Sprintf("nothing is rendered for pool %q yet", c.name))
	}
	return textReply(http.StatusOK, p.outcome.rendered)
}

func (s *Server) readTemplate(c *call) reply {
	p, _ := s.snapshot(c.name)
	switch {
	case p.doc == nil:
		return noSuchPoolText(c.name)
	case p.custom != nil:
		return textReply(http.StatusOK, p.custom.source)
	}
	return textReply(http.StatusOK, defaultTemplate)
}

func (s *Server) updateTemplate(c *call) reply {
	if p, _ := s.snapshot(c.name); p.doc == nil {
		return noSuchPoolText(c.name)
	}
	if len(c.body) == 0 {
		return schemaErrorf(codeRequired, "template: a body is required").reply()
	}
	parsed, err := parseTemplate(string(c.body))
	if err != nil {
		return textReply(http.StatusInternalServerError, err.Error())
	}
	return s.setTemplate(c, &customTemplate{source: string(c.body), parsed: parsed})
}

func (s *Server) resetTemplate(c *call) reply { return s.setTemplate(c, nil) }

func (s *Server) setTemplate(c *call, custom *customTemplate) reply {
	s.locked(func() {
		if p := s.pools[c.name]; p != nil && p.doc != nil {
			p.custom = custom
			p.changed()
		}
	})
	return s.readTemplate(c)
}
