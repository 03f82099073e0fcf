package admission

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"sync"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/internal/source/keypair"
)

// TLSConfig serves the pair in two files, which it reads again for each new
// connection; an API server opens few. While they do not hold a pair, as in the
// middle of a renewal, the last good one is served.
func TLSConfig(certFile, keyFile string, log zerolog.Logger) (*tls.Config, error) {
	last, err := loadPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("read the webhook's certificate %s and key %s: %w", certFile, keyFile, err)
	}
	var mu sync.Mutex
	failing := false
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			mu.Lock()
			defer mu.Unlock()
			pair, err := loadPair(certFile, keyFile)
			if err == nil {
				last = pair
			} else if !failing {
				log.Warn().Err(err).Str("file", certFile).Msg("cannot reload the webhook's certificate; the last one stays")
			}
			failing = err != nil
			return new(last), nil
		},
	}, nil
}

func loadPair(certFile, keyFile string) (tls.Certificate, error) {
	crt, crtErr := keypair.ReadFile(certFile)
	key, keyErr := keypair.ReadFile(keyFile)
	if err := cmp.Or(crtErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(crt, key)
}
