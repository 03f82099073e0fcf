package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/archive"
	"github.com/edgesync/edgesync/internal/text/display"
)

const signingKeyFlag = "signing-key-file"

// keyReport is the output of key.
type keyReport struct {
	Public string `json:"public"`
	// Former are the keys that it has replaced, oldest first.
	Former []string `json:"former,omitempty"`
}

func newKey() *cobra.Command {
	var f readFlags
	var file string
	var create, rotate bool
	cmd := &cobra.Command{
		Use:   "key",
		Short: "Print or rotate the key that signs the archive",
		Long: `Print the public half of the signing key, which "edgesync verify --key" takes.

A rotation replaces the private key, and has the old one vouch for the new. So
the first public key still checks the whole archive. A running daemon signs with
the new key within seconds.`,
		Example: `  edgesync key > master-1.pub
  edgesync key --rotate`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			open := archive.ReadKey
			switch {
			case rotate:
				open = archive.RotateKey
			case create:
				open = archive.EnsureKey
			}
			key, err := open(signingKeyFile(cmp.Or(file, os.Getenv(variableFor(signingKeyFlag))), f.path()))
			if errors.Is(err, fs.ErrNotExist) && !create {
				return fmt.Errorf("%w\nhint: give --%s as the daemon has it; \"run --archive\" or \"key --create\" makes a key", err, signingKeyFlag)
			}
			if err != nil {
				return err
			}
			if f.output == jsonOutput {
				return display.JSON(cmd.OutOrStdout(), keyReport{key.Public, key.Former()})
			}
			for _, former := range key.Former() {
				display.Linef(cmd.ErrOrStderr(), "note: earlier segments may be signed by %s", former)
			}
			display.Linef(cmd.OutOrStdout(), "%s", key.Public)
			return nil
		},
	}
	f.register(cmd)
	cmd.Flag("data-dir").Usage = dataFolderUsage
	cmd.Flags().StringVar(&file, signingKeyFlag, "", "the key's `file` (default $"+variableFor(signingKeyFlag)+", else "+archive.KeyFileName+" in --data-dir)")
	cmd.Flags().BoolVar(&create, "create", false, "make a key if there is none")
	cmd.Flags().BoolVar(&rotate, "rotate", false, "replace the key by a new one")
	cmd.MarkFlagsMutuallyExclusive("create", "rotate")
	return cmd
}

func signingKeyFile(given, dataDir string) string {
	return cmp.Or(given, filepath.Join(dataDir, archive.KeyFileName))
}

// publicKeys is the value of --key. It is not checked while flags are parsed,
// since that error would quote a private key that was given by mistake.
type publicKeys []string

func (k *publicKeys) register(cmd *cobra.Command) {
	cmd.Flags().Var(k, "key", "a `PUBLIC` key that may have signed the archive; may be repeated")
}

func (k *publicKeys) String() string { return "" }
func (k *publicKeys) Type() string   { return "stringArray" }

// Set drops what "$(cat FILE)" leaves of a file that was saved on Windows. It refuses
// nothing, since the error would quote the value, which may be a private key.
func (k *publicKeys) Set(value string) error {
	*k = append(*k, strings.Trim(value, "\uFEFF \t\r\n"))
	return nil
}

// noteIfNone says what an archive is not checked for.
func (k publicKeys) noteIfNone() []string {
	if len(k) > 0 {
		return []string{}
	}
	return []string{"without --key, nothing shows who signed the archive"}
}
