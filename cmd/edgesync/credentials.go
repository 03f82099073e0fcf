package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/system/reload"
	"github.com/edgesync/edgesync/internal/text/textfile"
)

const maxTokenSize = 64 << 10

// httpClients returns the clients for Edge-LB and DC/OS. They pick up changes
// of the CA bundle.
func (f *dcosFlags) httpClients() (edgeLB, dcos *http.Client, err error) {
	type transports struct{ edgeLB, dcos http.RoundTripper }
	trusted := false
	latest, err := reload.New("dcos-ca-file", f.log, func(uses func(string)) (transports, error) {
		uses(f.caPath())
		roots, err := f.roots()
		if err == nil && roots == nil && trusted {
			err = fmt.Errorf("%s can no longer be read", f.caPath())
		}
		trusted = trusted || roots != nil
		return transports{httpClient(roots, f.insecure).Transport, httpClient(roots, f.dcosInsecure).Transport}, err
	})
	if err != nil {
		return nil, nil, err
	}
	return &http.Client{Transport: reload.Transport(func() http.RoundTripper { return latest.Current().edgeLB })},
		&http.Client{Transport: reload.Transport(func() http.RoundTripper { return latest.Current().dcos })}, nil
}

// bearer returns nil if Edge-LB has no token of its own.
func (f *dcosFlags) bearer() (edgelbclient.Authenticator, error) {
	fixed := edgelbclient.BearerToken(f.bearerToken)
	switch {
	case f.bearerTokenFile == "":
		return fixed, nil
	case fixed != nil:
		return nil, errors.New("--edgelb-bearer-token and --edgelb-bearer-token-file are both set; keep the file")
	}
	latest, err := reload.New("edgelb-bearer-token-file", f.log, func(uses func(string)) (edgelbclient.Authenticator, error) {
		uses(f.bearerTokenFile)
		token, err := readToken("--edgelb-bearer-token-file", f.bearerTokenFile)
		return edgelbclient.BearerToken(token), err
	})
	if err != nil {
		return nil, err
	}
	return edgelbclient.Latest(latest.Current), nil
}

// readToken reads the file that a flag names.
func readToken(flag, path string) (string, error) {
	text, err := textfile.ReadFile(path, maxTokenSize)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err // the name may be the token itself, given by mistake
	}
	if err != nil {
		return "", fmt.Errorf("%s must name a readable file: %w", flag, err)
	}
	words := strings.Fields(string(text))
	if len(words) != 1 {
		return "", fmt.Errorf("%s %s must hold the token and nothing else", flag, path)
	}
	return words[0], nil
}

// login returns nil without a service account. A changed account logs in at
// once, or the old account's token would stay in use for days.
func (f *dcosFlags) login(client *http.Client) (edgelbclient.Authenticator, error) {
	read := f.account()
	if read == nil {
		return nil, nil
	}
	latest, err := reload.New("service-account-file", f.log, func(uses func(string)) (edgelbclient.Authenticator, error) {
		uses(f.accountFile)
		account, err := read()
		if err != nil {
			return nil, err
		}
		login, err := edgelbclient.NewLogin(f.dcosURL, client, func() (*edgelbclient.ServiceAccount, error) { return account, nil })
		if err != nil {
			return nil, fmt.Errorf("--dcos-url: %w", err)
		}
		return login, nil
	})
	if err != nil {
		return nil, err
	}
	return edgelbclient.Latest(latest.Current), nil
}
