package standin

import "regexp"

var commentSign = regexp.MustCompile(` *# *`)

// SetRespacing makes POST and PUT store each "#" with two blanks before it and
// none after it, as a server that tidies lines in its own way would.
func (s *Server) SetRespacing(on bool) { s.respacing.Store(on) }

func (s *Server) respaced(body []byte) []byte {
	if !s.respacing.Load() {
		return body
	}
	return commentSign.ReplaceAllLiteral(body, []byte("  #"))
}
