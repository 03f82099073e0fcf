package doctor

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

const (
	harmlessSkew = 5 * time.Second
	// From about here on, logins and new certificates are at risk.
	harmfulSkew = time.Minute
)

func (d *checker) clock(ctx context.Context) []Result {
	var edgeLB []Result
	var asking sync.WaitGroup
	asking.Go(func() {
		edgeLB = compareClock(ctx, "Edge-LB", d.EdgeLBTransport, strings.TrimSuffix(d.EdgeLBURL, "/")+"/ping")
	})
	var results []Result
	if c, err := d.cluster(); err == nil {
		if transport, err := rest.TransportFor(c.Config()); err == nil {
			results = compareClock(ctx, "the API server", transport, c.Core().Get().AbsPath("/version").URL().String())
		}
	}
	asking.Wait()
	return append(results, edgeLB...)
}

// compareClock reads the Date of any answer, even a refusal.
func compareClock(ctx context.Context, server string, transport http.RoundTripper, url string) []Result {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return skip("needs " + server)
	}
	sent := time.Now()
	answer, err := transport.RoundTrip(request)
	if err != nil {
		return skip("needs " + server)
	}
	received := time.Now()
	answer.Body.Close()
	date, err := http.ParseTime(answer.Header.Get("Date"))
	if err != nil {
		return skip(server + " sends no date")
	}

	// The date is cut to the second, and was taken some time during the request.
	// Only the skew that neither explains counts.
	skew := date.Sub(received)
	way := "ahead of"
	if behind := sent.Sub(date.Add(time.Second)); behind > skew {
		skew, way = behind, "behind"
	}
	detail := fmt.Sprintf("%s is %s %s this machine", server, skew.Round(time.Second), way)
	const fix = "have both machines follow NTP; the log's times, certificates and the DC/OS login depend on it"
	switch {
	case skew > harmfulSkew:
		return fail(detail, fix)
	case skew > harmlessSkew:
		return warn(detail, fix)
	}
	return pass("%s is within %s of this machine", server, harmlessSkew)
}
