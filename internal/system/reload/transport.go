package reload

import "net/http"

// Transport sends each request through whichever transport it returns then.
// Requests under way, such as watches, end on the one that they began on.
type Transport func() http.RoundTripper

// RoundTrip implements [http.RoundTripper].
func (t Transport) RoundTrip(req *http.Request) (*http.Response, error) { return t().RoundTrip(req) }
