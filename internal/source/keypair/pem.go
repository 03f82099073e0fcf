package keypair

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/edgesync/edgesync/internal/text/textfile"
)

const (
	certificateType = "CERTIFICATE"
	beginMark       = "-----BEGIN "
	endMark         = "-----END "
)

// blankLineInBlock finds what Go passes over, and OpenSSL takes for the end of a
// block's headers.
var blankLineInBlock = regexp.MustCompile(beginMark + `[^-]*-----[^-]*\n[ \t\r]*\n`)

func isCertificate(b *pem.Block) bool {
	return b.Type == certificateType || b.Type == "X509 CERTIFICATE"
}

func isKey(b *pem.Block) bool { return strings.HasSuffix(b.Type, "PRIVATE KEY") }

// maxFile is twenty times a system's bundle of CAs.
const maxFile = 4 << 20

// ReadFile is [Tidy] on a file. Its errors name the file.
func ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFile {
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB; check that it is the right file", path, maxFile>>10)
	}
	return Tidy(path, data)
}

// Tidy returns the PEM blocks of data, which errors call by name, in the form
// that Go's libraries need. They pass in silence over a block that is indented,
// damaged, or follows a byte-order mark.
func Tidy(name string, data []byte) (tidy []byte, err error) {
	blocks, err := readBlocks(name, data)
	if err != nil {
		return nil, err
	}
	if len(blocks) == 0 {
		return nil, fmt.Errorf("%s holds no PEM block; store it as PEM, in UTF-8", name)
	}
	for _, block := range blocks {
		tidy = append(tidy, pem.EncodeToMemory(block)...)
	}
	return tidy, nil
}

// Certificates is [Tidy] for a bundle of CAs. It leaves out the key that a CA's
// file often holds too.
func Certificates(name string, data []byte) (bundle []byte, err error) {
	blocks, err := readBlocks(name, data)
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		// A system's bundle may have an old root that Go no longer takes.
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: certificateType, Bytes: block.Bytes})...)
		}
	}
	if bundle == nil {
		return nil, fmt.Errorf("%s holds no PEM certificate", name)
	}
	return bundle, nil
}

// readBlocks returns the PEM blocks of a field, after undoing what editors and
// pasting do to them.
func readBlocks(field string, data []byte) ([]*pem.Block, error) {
	// The text around the blocks may be in any encoding, so bytes that do not
	// decode are searched as they are.
	if text, err := textfile.Decode(data); err == nil {
		data = text
	}
	var tidy []byte
	for line := range bytes.Lines(bytes.ReplaceAll(data, []byte(beginMark), []byte("\n"+beginMark))) {
		tidy = append(append(tidy, bytes.Trim(line, " \t\r\n\uFEFF")...), '\n')
	}
	blocks, whole := decodeBlocks(tidy)
	if !whole {
		return nil, fmt.Errorf("%s has a PEM block that is damaged or cut short; store the file again", field)
	}
	return blocks, nil
}

// decodeBlocks also reports whether every block was decoded: pem.Decode passes
// over a damaged one in silence, which would drop an intermediate.
func decodeBlocks(data []byte) (blocks []*pem.Block, whole bool) {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	n := len(blocks)
	return blocks, n == bytes.Count(data, []byte(beginMark)) && n == bytes.Count(data, []byte(endMark))
}
