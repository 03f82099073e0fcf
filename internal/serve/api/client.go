package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/edgesync/edgesync/internal/text/display"
)

// Client runs commands on a daemon.
type Client struct {
	// Server is the URL of --listen, or of a proxy in front of it.
	Server *url.URL
	// Token, if set, is for that proxy.
	Token     string
	Transport http.RoundTripper
}

const (
	// answerTime is how long an answer may take beyond the work on it.
	answerTime = 30 * time.Second
	// leastTime is the least work that is asked for, and the least time between two
	// requests of one wait.
	leastTime = 2 * time.Second
)

// Run runs a command once.
func (cl *Client) Run(ctx context.Context, c *Command, query url.Values, file []byte) (Result, error) {
	return cl.send(ctx, c, query, file, workLimit)
}

// Wait runs a command again and again, until it finishes or the time is up. A server
// that goes away may be restarting, so only one that fails at once is given up.
func (cl *Client) Wait(ctx context.Context, c *Command, query url.Values, timeout time.Duration) (Result, error) {
	start := time.Now()
	deadline := start.Add(timeout)
	for {
		pause := time.After(leastTime)
		result, err := cl.send(ctx, c, query, nil, max(time.Until(deadline), leastTime))
		wentAway := err != nil && time.Since(start) >= leastTime
		askAgain := wentAway || result.Unfinished
		if !askAgain || time.Now().After(deadline) {
			return result, err
		}
		select {
		case <-ctx.Done():
			return result, ctx.Err()
		case <-pause:
		}
	}
}

func (cl *Client) send(ctx context.Context, c *Command, query url.Values, file []byte, limit time.Duration) (result Result, err error) {
	limit = min(limit, workLimit)
	ctx, cancel := context.WithTimeout(ctx, limit+answerTime)
	defer cancel()
	address := cl.Server.JoinPath(Prefix, c.Name)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, c.method(), address.String(), bytes.NewReader(file))
	if err != nil {
		return result, err
	}
	request.Header.Set("Accept", resultType)
	request.Header.Set("Prefer", fmt.Sprint("wait=", math.Ceil(limit.Seconds())))
	if cl.Token != "" {
		request.Header.Set("Authorization", "Bearer "+cl.Token)
	}

	// A redirect leads to a login page, and is not followed.
	response, err := cl.Transport.RoundTrip(request)
	if err != nil {
		return result, fmt.Errorf("reach %s: %w", cl.Server.Redacted(), err)
	}
	defer response.Body.Close()
	if response.Header.Get("Content-Type") != resultType {
		return result, cl.refusal(response)
	}
	// JSON may spell a byte with six.
	if err := json.NewDecoder(io.LimitReader(response.Body, 12*maxOutput)).Decode(&result); err != nil {
		return result, fmt.Errorf("read the answer of %s: %w", cl.Server.Redacted(), err)
	}
	return result, nil
}

func (cl *Client) refusal(response *http.Response) error {
	start, _ := io.ReadAll(io.LimitReader(response.Body, 200)) // the status says enough without it
	answer := response.Status
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		answer += ": " + strings.TrimSpace(string(start))
	}
	next := "check that this is the --listen address of a daemon of this release"
	isLogin := response.Header.Get("Location") != ""
	if isLogin || response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		next = "check --server-token-file, and the daemon's --page-hosts"
	}
	return fmt.Errorf("%s answers %s\nhint: %s", cl.Server.Redacted(), display.Text(answer), next)
}
