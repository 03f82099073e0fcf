package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/internal/system/reload"
	"github.com/edgesync/edgesync/internal/text/textfile"
)

const (
	maxURLFile    = 8 << 10
	postTimeout   = 10 * time.Second
	maxRetryAfter = time.Hour
)

// webhook posts to a secret URL. Its errors have no part of that, and nothing of
// a reply but its status.
type webhook struct {
	url    *reload.Value[string]
	client *http.Client
}

func newWebhook(file string, log zerolog.Logger) (*webhook, error) {
	if strings.Contains(file, "://") {
		return nil, errors.New("--notify-url-file is a URL, which is a secret; put it into a file, and name that")
	}
	address, err := reload.New("notify-url-file", log, func(uses func(string)) (string, error) {
		uses(file)
		text, err := textfile.ReadFile(file, maxURLFile)
		if err != nil {
			return "", err
		}
		return parseURL(file, string(text))
	})
	if err != nil {
		return nil, fmt.Errorf("--notify-url-file: %w", err)
	}
	return &webhook{url: address, client: &http.Client{
		// net/http logs what arrives on an idle connection.
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       postTimeout,
	}}, nil
}

func parseURL(file, text string) (string, error) {
	text = strings.TrimSpace(text)
	u, err := url.Parse(text)
	isWeb := err == nil && u.Hostname() != "" && (u.Scheme == "https" || u.Scheme == "http")
	if !isWeb || strings.ContainsFunc(text, unicode.IsSpace) {
		return "", fmt.Errorf("%s does not hold one URL; write the webhook's https:// or http:// address into it, and nothing else", file)
	}
	return text, nil
}

// post sends a message. With an error, it returns the pause that the receiver asks for.
func (w *webhook) post(ctx context.Context, body []byte) (time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url.Current(), bytes.NewReader(body))
	if err != nil {
		return 0, withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := w.client.Do(request)
	if err != nil {
		return 0, withoutURL(err)
	}
	_ = reply.Body.Close()
	if reply.StatusCode/100 == 2 {
		return 0, nil
	}
	return retryAfter(reply.Header.Get("Retry-After")), fmt.Errorf("the receiver answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(time.Until(date), maxRetryAfter)
	}
	return 0
}

// withoutURL returns only the kind of an error. Those of net/http quote the URL,
// its host or the reply.
func withoutURL(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the receiver's name cannot be resolved")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the receiver's certificate is not trusted; name its CA in $SSL_CERT_FILE")
	}
	switch {
	case errors.Is(err, context.Canceled):
		return context.Canceled
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("the receiver did not answer in time")
	}
	return errors.New("the receiver gave no valid reply")
}
