package reload

import "net/http"

// Transport calls itself for each request, and sends it through the result.
// An open request, such as a watch, stays on the transport that it began on.
type Transport func() http.RoundTripper

// RoundTrip implements [http.RoundTripper].
func (t Transport) RoundTrip(req *http.Request) (*http.Response, error) { return t().RoundTrip(req) }
