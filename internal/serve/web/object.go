package web

import (
	"net/url"
	"strings"

	"github.com/edgesync/edgesync/events"
)

// objectLink returns the address of an object's view. Templates call it as
// {{object .Owner}}, and may add "?at=".
func objectLink(ref events.Ref) string {
	return "objects/" + strings.ToLower(string(ref.Kind)) + "/" + url.PathEscape(ref.Namespace) + "/" + url.PathEscape(ref.Name)
}

func (vw *viewer) object(r *request) (*view, error) {
	return vw.logView(r)
}
