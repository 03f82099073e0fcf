package edgelbclient

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"unicode"
)

// What a [*StatusError] can match with [errors.Is]. An HTML page comes from a
// proxy, which knows nothing of pools or secrets, so it can match only
// ErrDenied and ErrNoSecretStore.
var (
	// ErrNotFound means that Edge-LB or the secret store says that the pool or
	// the secret does not exist. A 404 that may mean something else, such as a
	// wrong base URL or an Edge-LB that is not running, does not match.
	ErrNotFound = errors.New("not found")
	// ErrExists is a 409: the name is taken.
	ErrExists = errors.New("already exists")
	// ErrInvalid is a 400 or a 422, or an argument that could not be sent.
	// Nothing was changed.
	ErrInvalid = errors.New("invalid")
	// ErrDenied is a 401 or a 403, for the request or for the login before it.
	ErrDenied = errors.New("access denied")
	// ErrNotReady is a 504 from [Client.Metadata]: there is none yet.
	ErrNotReady = errors.New("not ready")
	// ErrNoSecretStore means that Admin Router has no route to a secret store,
	// as on open-source DC/OS.
	ErrNoSecretStore = errors.New("no secret store")
)

// A StatusError is a reply with a status other than that of success.
type StatusError struct {
	Method string
	// Path includes that of the base URL.
	Path   string
	Status int
	// Message is the server's explanation as one short line, or else the name
	// of the status. Its wording is not fit to branch on.
	Message string

	sentinel error
}

// Error gives the request, the status and the message.
func (e *StatusError) Error() string {
	return fmt.Sprintf("%s %s: status %d: %s", e.Method, e.Path, e.Status, e.Message)
}

// Is reports whether target is the sentinel that the reply stands for.
func (e *StatusError) Is(target error) bool {
	return e.sentinel != nil && target == e.sentinel
}

// statusError describes rep. A body that is not complete proves nothing.
func (r *remote) statusError(req request, rep *reply, authorization string, complete bool) *StatusError {
	e := &StatusError{Method: req.method, Path: r.prefix + req.path, Status: rep.status, Message: rep.message(req, authorization)}
	switch {
	case rep.status == http.StatusUnauthorized || rep.status == http.StatusForbidden:
		e.sentinel = ErrDenied
	case !complete:
	case req.classify != nil:
		e.sentinel = req.classify(rep)
	default:
		e.sentinel = classifyStatus(rep)
	}
	if e.Is(ErrNoSecretStore) {
		e.Message = "this cluster has no secret store, which is part of DC/OS Enterprise"
	}
	return e
}

func classifyStatus(rep *reply) error {
	switch {
	case rep.isPage():
	case rep.status == http.StatusConflict:
		return ErrExists
	case rep.status == http.StatusBadRequest || rep.status == http.StatusUnprocessableEntity:
		return ErrInvalid
	}
	return nil
}

// unknownRoute recognises the 404 of go-swagger, Edge-LB's framework, which has
// the shape of Edge-LB's own but reads "path /... was not found".
var unknownRoute = regexp.MustCompile(`(?i)\bpath "?/`)

// classifyPool trusts a 404 only if it has exactly the shape of Edge-LB's
// errors, since a caller responds to ErrNotFound by creating a pool or by
// forgetting one.
func classifyPool(rep *reply) error {
	if rep.status != http.StatusNotFound {
		return classifyStatus(rep)
	}
	var body struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}
	dec := json.NewDecoder(strings.NewReader(rep.body))
	dec.DisallowUnknownFields()
	if rep.has(mediaJSON) && dec.Decode(&body) == nil && body.Code == rep.status && !unknownRoute.MatchString(body.Message) {
		return ErrNotFound
	}
	return nil
}

// has reports whether the reply declares the media type.
func (rep *reply) has(media string) bool {
	declared, _, _ := strings.Cut(rep.header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(declared), media)
}

var (
	pageStart = regexp.MustCompile(`(?i)^[\s\x{feff}]*<(!doctype html|html|head|body)\b`)
	pageTitle = regexp.MustCompile(`(?is)<title[^>]*>(.*?)</title>`)
	webToken  = regexp.MustCompile(`eyJ[\w-]{8,}(\.[\w-]*)*`)
)

// isPage reports whether the body is HTML that was not served as a file.
func (rep *reply) isPage() bool {
	if len(rep.body) == 0 || rep.has("application/octet-stream") {
		return false
	}
	return rep.has("text/html") || pageStart.MatchString(rep.body[:min(len(rep.body), 512)])
}

// message returns the reply's explanation, without the credentials that a
// server may echo.
func (rep *reply) message(req request, authorization string) string {
	var text string
	if !req.confidential {
		text = rep.explanation()
	}
	if i := strings.IndexAny(authorization, " ="); i >= 0 {
		text = strings.ReplaceAll(text, authorization[i+1:], hiddenText)
	}
	text = keyText.ReplaceAllString(webToken.ReplaceAllString(text, hiddenText), hiddenText)
	return cmp.Or(oneLine(text), http.StatusText(rep.status), "no explanation")
}

// keyText matches a private key in PEM, also one that is cut short, and a long run
// of base64 or hex. An error may quote a pool, whose environment can hold keys.
var keyText = regexp.MustCompile(`(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----.*?(-----END [A-Z0-9 ]*-----|$)|[A-Za-z0-9+/]{64,}=*`)

func (rep *reply) explanation() string {
	body := rep.body[:min(len(rep.body), maxErrorReply)]
	if location := rep.header.Get("Location"); location != "" && rep.status/100 == 3 {
		location, _, _ = strings.Cut(location, "?")
		return "a redirect, which is not followed, to " + location
	}
	if rep.isPage() {
		if m := pageTitle.FindStringSubmatch(body); m != nil {
			return html.UnescapeString(m[1])
		}
		return ""
	}
	var text string
	if json.Unmarshal([]byte(body), &text) == nil {
		return text
	}
	// Edge-LB gives a message, and DC/OS a description.
	var object struct{ Message, Description string }
	if json.Unmarshal([]byte(body), &object) == nil && object.Message+object.Description != "" {
		return object.Message + " " + object.Description
	}
	return body
}

// maxMessage is in characters. It leaves room for a few of the long names that
// Edge-LB's validation errors give.
const maxMessage = 400

// oneLine makes a server's text fit for a log or a terminal.
func oneLine(text string) string {
	blank := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }
	runes := []rune(strings.Join(strings.FieldsFunc(text, blank), " "))
	if len(runes) > maxMessage {
		return string(runes[:maxMessage]) + "..."
	}
	return string(runes)
}

// isWord reports whether text is printable ASCII without spaces.
func isWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}
