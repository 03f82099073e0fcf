package keypair

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/edgesync/edgesync/internal/text/textfile"
)

const (
	certificateType = "CERTIFICATE"
	beginMark       = "-----BEGIN "
	endMark         = "-----END "
)

// blankLineInBlock matches a blank line inside a block. Go ignores one, but
// OpenSSL takes it for the end of the block's headers.
var blankLineInBlock = regexp.MustCompile(beginMark + `[^-]*-----[^-]*\n[ \t\r]*\n`)

func isCertificate(b *pem.Block) bool {
	return b.Type == certificateType || b.Type == "X509 CERTIFICATE"
}

func isKey(b *pem.Block) bool { return strings.HasSuffix(b.Type, "PRIVATE KEY") }

// maxFile is twenty times a system's bundle of CAs.
const maxFile = 4 << 20

// ReadFile is [Clean] on a file. Its errors name the file.
func ReadFile(path string) ([]byte, error) {
	text, err := textfile.ReadFile(path, maxFile)
	if err != nil {
		return nil, err
	}
	return Clean(path, text)
}

// Clean returns just the PEM blocks of data, which its errors call by name.
func Clean(name string, data []byte) (clean []byte, err error) {
	blocks, err := readBlocks(name, data)
	if err != nil {
		return nil, err
	}
	if len(blocks) == 0 {
		return nil, fmt.Errorf("%s holds no PEM block; store it as PEM, in UTF-8", name)
	}
	for _, block := range blocks {
		clean = append(clean, pem.EncodeToMemory(block)...)
	}
	return clean, nil
}

// Certificates is [Clean] for a bundle of CAs. It leaves out the key that a CA's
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

// readBlocks returns all the PEM blocks of a field, or an error.
func readBlocks(field string, data []byte) ([]*pem.Block, error) {
	// The text around the blocks need not be valid, so this cannot fail.
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	blocks, whole := decodeBlocks(data)
	if !whole {
		return nil, fmt.Errorf("%s has a PEM block that is damaged, indented or cut short; store it with each BEGIN and END on a line of its own", field)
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
