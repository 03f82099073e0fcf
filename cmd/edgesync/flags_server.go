package main

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/serve/api"
	"github.com/edgesync/edgesync/internal/source/keypair"
)

// errFailedRemotely makes a command exit with 1. The daemon has said why.
var errFailedRemotely = errors.New("failed on the server")

// serverFlags send a command to a daemon, instead of reading its data folder.
type serverFlags struct {
	url, tokenFile, caFile string
}

// addServerFlags gives a served command the flags for a server.
func addServerFlags(cmd *cobra.Command) {
	served := describeCommand(cmd)
	var f serverFlags
	flags := cmd.Flags()
	flags.StringVar(&f.url, "server", "", "ask the daemon at this `URL`, its --listen or a proxy in front (default $EDGESYNC_SERVER)")
	flags.StringVar(&f.tokenFile, "server-token-file", "", "`file` with a bearer token for that proxy (default: the token in $EDGESYNC_SERVER_TOKEN)")
	flags.StringVar(&f.caFile, "server-ca-file", "", "PEM `file` with the CA of that proxy (default $EDGESYNC_SERVER_CA_FILE)")

	locally := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !flags.Changed("data-dir") {
			f.url = cmp.Or(f.url, os.Getenv(variableFor("server")))
		}
		if f.url == "" {
			return locally(cmd, args)
		}
		return f.run(cmd, &served, args)
	}
}

func (f *serverFlags) run(cmd *cobra.Command, served *api.Command, args []string) error {
	client, err := f.client()
	if err != nil {
		return err
	}
	query, err := queryOf(cmd.Flags())
	if err != nil {
		return err
	}
	if err := addOffsets(query); err != nil {
		return err
	}
	var file []byte
	switch {
	case served.ReadsFile:
		if file, err = readInput(args[0], cmd.InOrStdin()); err != nil {
			return err
		}
	case len(args) > 0:
		query.Set(served.Argument, args[0])
	}

	var result api.Result
	if query.Get("wait") == "true" {
		timeout, _ := cmd.Flags().GetDuration("timeout") // --wait comes with it
		result, err = client.Wait(cmd.Context(), served, query, timeout)
	} else {
		result, err = client.Run(cmd.Context(), served, query, file)
	}
	if err != nil {
		return err
	}
	fmt.Fprint(cmd.ErrOrStderr(), result.Stderr)
	if _, err := io.WriteString(cmd.OutOrStdout(), result.Stdout); err != nil {
		return err
	}
	switch {
	case result.ExitCode == 0:
		return nil
	case result.ExitCode == 2:
		return errDifferences
	case result.Unfinished && !query.Has("wait"):
		return errors.New("that takes longer than the server allows; ask about one pool or a shorter span, or use --data-dir")
	}
	return errFailedRemotely
}

func queryOf(flags *pflag.FlagSet) (query url.Values, err error) {
	query = url.Values{"output": {flags.Lookup("output").Value.String()}}
	flags.Visit(func(f *pflag.Flag) {
		switch {
		case slices.Contains(servedFlags, f.Name):
			query.Set(f.Name, f.Value.String())
		case !strings.HasPrefix(f.Name, "server"):
			err = fmt.Errorf("--%s does not go with a server; leave out one of the two", f.Name)
		}
	})
	return query, err
}

// addOffsets keeps the daemon from reading the user's local times in its own zone.
func addOffsets(query url.Values) error {
	for _, name := range []string{"at", "from", "to", "since", "until"} {
		if !query.Has(name) {
			continue
		}
		text, err := moment.WithOffset(query.Get(name), time.Now())
		if err != nil {
			return fmt.Errorf("--%s: %w", name, err)
		}
		query.Set(name, text)
	}
	return nil
}

func (f *serverFlags) client() (*api.Client, error) {
	server, err := url.Parse(f.url)
	if err != nil || server.Host == "" || server.User != nil || !slices.Contains([]string{"http", "https"}, server.Scheme) {
		return nil, errors.New("--server must be a URL with no password, such as https://edgesync.example.com or http://127.0.0.1:9747")
	}
	client := &api.Client{Server: server, Token: strings.TrimSpace(os.Getenv(variableFor("server-token")))}
	if f.tokenFile != "" {
		if client.Token, err = readToken("--server-token-file", f.tokenFile); err != nil {
			return nil, err
		}
	}
	address, _ := netip.ParseAddr(server.Hostname()) // a name is no loopback address
	isLocal := address.IsLoopback() || server.Hostname() == "localhost"
	if client.Token != "" && server.Scheme == "http" && !isLocal {
		return nil, fmt.Errorf("the token would go to %s in the clear; give --server an https URL", server.Host)
	}

	var roots *x509.CertPool
	if path := cmp.Or(f.caFile, os.Getenv(variableFor("server-ca-file"))); path != "" {
		bundle, err := keypair.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("--server-ca-file: %w", err)
		}
		roots = x509.NewCertPool()
		if !roots.AppendCertsFromPEM(bundle) {
			return nil, fmt.Errorf("--server-ca-file %s holds no PEM certificate; give it that of the proxy's CA", path)
		}
	}
	client.Transport = httpClient(roots, false).Transport
	return client, nil
}
